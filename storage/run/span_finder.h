#pragma once
#include <memory>
#include <span>
#include <stop_token>

#include "storage/run/run_reader.h"

namespace weft {

class Database;

/// Spans whose name holds `text`, in either case of ASCII letters, and that last at least `minDurNs`.
struct SpanPattern {
  std::string text;
  std::int64_t minDurNs = 0;
  bool operator==(const SpanPattern&) const = default;

  /// Reads "gemm", "forward > 20ms" or ">1.5s".
  static SpanPattern parse(std::string_view search);
  bool empty() const { return text.empty() && minDurNs == 0; }
  bool matchesName(std::string_view name) const;
};

/// Names one span, and orders all spans of a run.
struct SpanPlace {
  std::int64_t startNs = 0;
  int rank = 0;
  TrackId track{};
  int depth = 0;
  auto operator<=>(const SpanPlace&) const = default;

  static SpanPlace of(const SpanRow& span) { return {span.startNs, span.rank, span.track, span.depth}; }
};

/// The spans of one name and category that touch a range.
struct SpanTotal {
  std::string name, category;
  std::int64_t count = 0;
  std::int64_t insideNs = 0;  ///< Their time within the range.
  std::int64_t wholeNs = 0, longestNs = 0;
  SpanPlace longest;
};

enum class LinkKind : std::uint8_t {
  Launch,      ///< From a host call to its device work.
  Message,     ///< From a send to the wait for it.
  Collective,  ///< From the last rank to arrive, to one that waited for it.
  Flow,        ///< An arrow that a trace came with.
};

struct SpanLink {
  LinkKind kind = LinkKind::Flow;
  SpanRow from, to;
};

struct RankCounter {
  int rank = 0;
  NameId id{};
  std::string name;
};

/// The samples of a counter within about a pixel.
struct CounterCell {
  std::int64_t timeNs = 0;  ///< Of the first.
  double low = 0, high = 0, last = 0;
};

/// Searches one commit of a run, idle intervals included. Lists of ranks are in ascending order, and an empty
/// one means all. Once `stop` is requested, calls soon end by throwing.
class SpanFinder {
public:
  explicit SpanFinder(const RunReader& run, const std::stop_token& stop = {});
  ~SpanFinder();

  std::optional<SpanRow> at(const SpanPlace& place) const;
  /// The nearest match after or before `from`. It goes on from the run's other end if there is none.
  std::optional<SpanRow> next(const SpanPattern& pattern, std::span<const int> ranks, const SpanPlace& from,
                              bool backwards) const;
  std::int64_t count(const SpanPattern& pattern, std::span<const int> ranks) const;
  /// Most time first.
  std::vector<SpanTotal> totals(std::span<const int> ranks, std::int64_t startNs, std::int64_t endNs) const;

  /// The links that a span has a part in.
  std::vector<SpanLink> linksOf(const SpanRow& span) const;
  /// The links with both ends in a window of these ranks; none if over `mostSpans` there could have one.
  std::optional<std::vector<SpanLink>> linksIn(std::span<const int> ranks, std::int64_t startNs,
                                               std::int64_t endNs, std::size_t mostSpans) const;

  /// The keys and values of SpanRow::arguments.
  std::vector<std::pair<std::string, std::string>> argumentsOf(const SpanRow& span) const;

  /// By rank and name.
  std::vector<RankCounter> counters() const;
  /// Begins with the last sample before the window, if there is one.
  std::vector<CounterCell> counterCells(int rank, NameId counter, std::int64_t startNs, std::int64_t endNs,
                                        int pixels) const;

private:
  struct Session;
  Database& database() const;

  std::unique_ptr<Session> session_;
};

}  // namespace weft

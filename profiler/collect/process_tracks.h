#pragma once
#include <optional>
#include <unordered_map>

#include "profiler/collect/captured_job.h"

namespace weft::capture {

/// A spool's streams are read one after another, so whatever was written before an event is only sure to have
/// been read one pass later. Passes come about ten times a second.
struct Passes {
  /// How long an event waits for another that may never come.
  static constexpr std::int64_t kPatience = 50;
  /// The most events of one kind that wait, or are remembered for those that do.
  static constexpr std::size_t kMostHeld = std::size_t{1} << 18;

  bool settled(std::int64_t pass) const { return last || now > pass; }
  bool overdue(std::int64_t pass) const { return last || now > pass + kPatience; }

  std::int64_t now = 0;
  bool last = false;
};

struct TrackKey {
  enum class Kind : std::uint8_t { Steps, Ranges, OpenRanges, Calls, Overhead, Stream, Nccl };
  Kind kind = Kind::Steps;
  std::int64_t thread = -1, device = -1, stream = -1, communicator = -1;
  auto operator<=>(const TrackKey&) const = default;
};

/// The tracks of one process. It takes a rank only once it has something to show, since a launcher that
/// merely asks whether there is a GPU is no rank.
class ProcessTracks {
public:
  ProcessTracks(CapturedJob& capturedJob, SpoolSource spoolSource)
      : job(capturedJob), source(std::move(spoolSource)) {}

  int rank();
  bool hasRank() const { return seat_.has_value(); }
  NameId intern(std::string_view text) const { return job.writer.intern(text); }
  /// Equal arguments are stored once. `members` is the inside of a JSON object.
  ArgsId arguments(const std::string& members);
  /// Two processes of one rank number their launches alike.
  std::int64_t correlationInRank(std::int64_t correlation);

  void add(const TrackKey& track, const NewSpan& span) { batch_.emplace_back(track, span); }
  /// Writes what was added, in time order.
  void flush();

  CapturedJob& job;
  const SpoolSource source;
  std::int64_t forkedFrom = 0;
  std::map<std::int64_t, std::string> threadNames;
  Passes passes;
  std::int64_t refused = 0;  ///< Spans that the run file cannot hold.

private:
  TrackId trackOf(const TrackKey& key);
  std::string nameOf(const TrackKey& key);

  std::optional<CapturedJob::Seat> seat_;
  std::map<TrackKey, TrackId> tracks_;
  std::vector<std::pair<TrackKey, NewSpan>> batch_;
  std::unordered_map<std::string, ArgsId> arguments_;
};

/// As a JSON string, with its quotes.
std::string quoted(std::string_view text);

}  // namespace weft::capture

#pragma once
#include "profiler/import/staging/staged_trace.h"

namespace weft {

inline constexpr std::string_view kTimeOutOfRange = "a time more than 146 years from 1970";
inline constexpr std::string_view kNestedTooDeep = "nested or overlapping more than 4096 deep";

/// Whether a run file can hold these times. A negative duration counts as none.
bool isStorable(std::int64_t startNs, std::int64_t durNs);

/// Makes the tracks, and writes items that come sorted: spans on their rows, and flows between the spans.
class SpanStorer {
public:
  SpanStorer(RunWriter& writer, const std::deque<TraceProcess>& processes,
             const std::deque<TraceThread>& threads, const std::filesystem::path& scratchFolder,
             std::size_t memoryBytes);

  void add(const StagedTrace::Item& item);
  void finish();

private:
  using Item = StagedTrace::Item;
  struct Placed {
    SpanRef ref;
    std::int64_t endNs = 0;
  };
  /// A flow's point, with the span that it belongs to.
  struct Stop {
    std::int64_t flow = 0, timeNs = 0;
    SpanRef span;
    ImportedFile* file = nullptr;
    NameId name{};
    FlowPoint::Role role{};
    std::uint8_t events = 0;
    std::tuple<std::int64_t, std::int64_t, FlowPoint::Role> sortKey() const { return {flow, timeNs, role}; }
  };

  void addTracks(const TraceProcess& process, std::vector<const TraceThread*>& threads);
  void addSpan(Item item, const TraceThread& thread);
  void addPoint(const Item& point, const TraceThread& thread);
  void bind(const Item& point, const SpanRef* span);
  void leaveThread();
  void joinStops();

  RunWriter& writer_;
  const std::deque<TraceThread>& threads_;
  std::vector<TrackId> tracks_;
  std::map<const TraceProcess*, std::int64_t> endNs_;
  const TraceThread* thread_ = nullptr;
  std::vector<Placed> lastOfDepth_;
  std::vector<Item> awaitingSpan_;
  ExternalSort<Stop> stops_;
};

}  // namespace weft

#pragma once
#include "profiler/analysis/activity.h"
#include "profiler/analysis/trace/rank_trace.h"

namespace weft {

/// Gives one rank's kernels as the actions that the engine would have reported: compute, copies, and waits
/// for the communication that neither hides.
class KernelActivity {
public:
  KernelActivity(const RankTrace& rank, bool onDevice) : rank_(rank), onDevice_(onDevice) {}

  /// Windows come in time order.
  RankActivity during(Interval window);

private:
  void advanceTo(Interval window);
  TimeSet unexplainedIn(Interval window) const;

  const RankTrace& rank_;
  bool onDevice_;
  std::size_t nextWork_ = 0, nextExchange_ = 0;
  std::int64_t reachNs_ = std::numeric_limits<std::int64_t>::min();  ///< Of all the work taken so far.
  // What touches the window:
  std::vector<TraceWork> work_;
  std::vector<Exchange> exchanges_;
  std::vector<Interval> queuedGaps_;
};

}  // namespace weft

#pragma once
#include "profiler/analysis/activity.h"
#include "profiler/analysis/trace/rank_trace.h"

namespace weft {

/// The marked steps in order, each lasting until the device work that was launched in it has ended.
std::vector<StepRow> markedSteps(const Trace& trace);

/// A step of a foreign run, which has no loss and no tokens.
StepRow foreignStep(std::int64_t step, Interval times);

/// One rank's kernels as the actions that the engine would have reported: compute, copies, and waits for the
/// communication that neither hides.
class KernelActivity {
public:
  KernelActivity(const RankTrace& rank, bool onDevice);
  RankActivity during(const StepRow& step) const;

private:
  enum class Kind : std::uint8_t { Compute, Copy, Exposed, Unexplained };
  struct Piece : Interval {
    Kind kind = Kind::Compute;
    int match = -1;
  };
  void addGaps(const RankTrace& rank, const TimeSet& busy);

  std::vector<Piece> pieces_;                           ///< In order, and never overlapping.
  std::vector<std::pair<std::int64_t, int>> arrivals_;  ///< The time and the match, in order.
  TimeSet dataWaits_;
};

}  // namespace weft

#pragma once
#include "storage/run/run_types.h"

namespace weft {

/// Steps, split by whether all their records are there. In one that lacks some, a rank would look idle or
/// fast when it was neither.
struct CompleteSteps {
  std::vector<StepRow> steps;
  std::vector<StepRange> ranges;  ///< The same steps, as runs of neighbours.
  std::vector<std::int64_t> leftOut;
  std::string reason;  ///< Of one of the losses that left steps out.

  bool contains(std::int64_t step) const;
  /// A sentence for the user; empty if no step is left out.
  std::string warning() const;
};

/// Leaves out the steps that a loss on any rank overlaps, and those of which a rank captured less than half.
CompleteSteps completeStepsOf(const std::vector<StepRow>& steps, const std::vector<LossRow>& losses);

}  // namespace weft

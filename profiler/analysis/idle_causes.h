#pragma once
#include <span>

#include "profiler/analysis/activity.h"
#include "storage/run/run_types.h"

namespace weft {

/// Where one rank's time went in a step.
struct RankAccount {
  RankStepRow totals;
  std::vector<IdleRow> idle;   ///< In time order.
  std::vector<TimeRow> times;  ///< They add up to the step exactly.
};

/// Gives every moment of the step, on every rank, to compute or to one idle cause. docs/run-file.md has the
/// rules.
std::vector<RankAccount> accountForStep(const StepRow& step, std::span<const RankActivity> ranks);

}  // namespace weft

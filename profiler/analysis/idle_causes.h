#pragma once
#include <span>

#include "profiler/analysis/meetings.h"
#include "storage/run/run_types.h"

namespace weft {

/// Where one rank's time went in a step.
struct RankAccount {
  RankStepRow totals;
  std::vector<IdleRow> idle;         ///< In time order.
  std::vector<TimeRow> times;        ///< They add up to the step exactly.
  std::vector<ExchangeRow> exposed;  ///< `totals.transferNs`, by kind of traffic and peer.
};

/// Gives every moment of the step, on every rank, to compute or to one idle cause. docs/analysis.md has the
/// rules.
std::vector<RankAccount> accountForStep(const StepRow& step, std::span<const RankActivity> ranks);
std::vector<RankAccount> accountForStep(const StepRow& step, std::span<const RankActivity> ranks,
                                        const Meetings& meetings);

}  // namespace weft

#pragma once
#include <array>

#include "storage/run/run_reader.h"

namespace weft {

/// Where the time of a mean step goes, in nanoseconds. Work and idle add up to the step.
struct TimeSplit {
  std::map<std::string, double> workNs;          ///< By name: "forward", "encode vision", ...
  std::array<double, kIdleCauseCount> idleNs{};  ///< Indexed by IdleCause.

  double idle(IdleCause cause) const { return idleNs.at(static_cast<std::size_t>(cause)); }
  double totalWorkNs() const;
  double totalIdleNs() const;
};

struct Breakdown {
  std::int64_t steps = 0;
  double stepNs = 0;  ///< The mean.
  TimeSplit mean;     ///< Over the ranks.
  std::vector<TimeSplit> ranks;
  std::map<int, double> awaitedNs;  ///< A mean rank's wait for each slower rank.

  double idleFraction() const { return stepNs > 0 ? mean.totalIdleNs() / stepNs : 0; }
};

Breakdown breakdownOf(const RunReader& run, StepRange range = {});
/// The same for the steps of several ranges together.
Breakdown breakdownOver(const RunReader& run, const std::vector<StepRange>& ranges);

/// The steps after warm-up, which is the first fifth of `steps`: at least one, at most three, never all.
StepRange steadySteps(const std::vector<StepRow>& steps);

}  // namespace weft

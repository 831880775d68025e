#include "profiler/analysis/breakdown.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace weft {

double TimeSplit::totalWorkNs() const {
  double totalNs = 0;
  for (const auto& [name, durNs] : workNs) totalNs += durNs;
  return totalNs;
}

double TimeSplit::totalIdleNs() const { return std::accumulate(idleNs.begin(), idleNs.end(), 0.0); }

Breakdown breakdownOf(const RunReader& run, StepRange range) { return breakdownOver(run, {range}); }

Breakdown breakdownOver(const RunReader& run, const std::vector<StepRange>& ranges) {
  Breakdown breakdown;
  std::vector<TimeRow> totals, awaited;
  run.snapshot([&] {
    breakdown.ranks.resize(static_cast<std::size_t>(run.info().ranks));
    for (const StepRange range : ranges) {
      for (const StepRow& step : run.steps(range)) {
        ++breakdown.steps;
        breakdown.stepNs += static_cast<double>(step.durNs());
      }
      RunReader::TimeMargins margins = run.timeMargins(range);
      std::ranges::move(margins.byRank, std::back_inserter(totals));
      std::ranges::move(margins.byPeer, std::back_inserter(awaited));
    }
  });
  if (breakdown.steps == 0) return breakdown;
  const auto steps = static_cast<double>(breakdown.steps);
  // An import may lack some ranks.
  std::set<int> recorded;
  for (const TimeRow& row : totals) recorded.insert(row.rank);
  const auto ranks = static_cast<double>(recorded.size());
  breakdown.stepNs /= steps;
  for (const TimeRow& row : totals) {
    if (row.rank < 0 || row.rank >= std::ssize(breakdown.ranks)) continue;
    const auto slotIn = [&row](TimeSplit& split) -> double& {
      return row.idle ? split.idleNs.at(static_cast<std::size_t>(idleCauseNamed(row.name)))
                      : split.workNs[row.name];
    };
    slotIn(breakdown.ranks[row.rank]) += static_cast<double>(row.durNs) / steps;
    slotIn(breakdown.mean) += static_cast<double>(row.durNs) / steps / ranks;
  }
  for (const TimeRow& row : awaited)
    if (row.idle && idleCauseNamed(row.name) == IdleCause::SlowerRank)
      breakdown.awaitedNs[row.peer] += static_cast<double>(row.durNs) / steps / ranks;
  return breakdown;
}

StepRange steadySteps(const std::vector<StepRow>& steps) {
  if (steps.empty()) return {};
  const std::size_t warmUp = steps.size() == 1 ? 0 : std::clamp<std::size_t>(steps.size() / 5, 1, 3);
  return {steps[warmUp].step, steps.back().step};
}

}  // namespace weft

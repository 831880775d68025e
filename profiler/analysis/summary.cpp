#include "profiler/analysis/summary.h"

#include <cmath>

#include "engine/job/observer.h"
#include "profiler/analysis/complete_steps.h"
#include "profiler/analysis/statistics.h"
#include "profiler/analysis/utilization.h"

namespace weft {
namespace {

constexpr int kKernelsListed = 10;

void addPerRank(const RunReader& run, Summary& summary) {
  std::map<int, RankSummary> ranks;
  for (const RankStepRow& total : run.rankTotals()) {
    const std::int64_t spanNs = total.lastWorkNs - total.firstWorkNs;
    if (spanNs > 0)
      ranks[total.rank] = {
          total.rank, spanNs,          total.computeNs, spanNs - total.computeNs - total.transferNs,
          {},         total.transferNs};
  }
  for (const DeviceTotalRow& total : run.deviceTotals()) {
    // The engine's actions cover the whole run, and its kernels only a few steps.
    const std::int64_t spanNs = total.endNs - total.startNs;
    if (summary.info.jobText.empty())
      ranks[total.rank] = {total.rank,
                           spanNs,
                           total.computeNs,
                           spanNs - total.busyNs - total.lostNs,
                           {},
                           total.communicationNs - total.overlapNs};
    if (total.communicationNs > 0)
      ranks[total.rank].commOverlap =
          static_cast<double>(total.overlapNs) / static_cast<double>(total.communicationNs);
  }
  for (const int rank : summary.info.rankIds)
    summary.perRank.push_back(ranks.try_emplace(rank, RankSummary{rank}).first->second);
}

std::optional<double> ifFinite(double value) {
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::vector<CriticalRow> criticalTotalsOver(const RunReader& run, const std::vector<StepRange>& ranges) {
  std::map<std::pair<int, std::string>, std::int64_t> sums;
  for (const StepRange range : ranges)
    for (const CriticalRow& row : run.criticalTotals(range)) sums[{row.rank, row.activity}] += row.durNs;
  std::vector<CriticalRow> totals;
  for (const auto& [key, durNs] : sums) totals.push_back({-1, key.first, 0, durNs, key.second});
  return totals;
}

void addSteps(const RunReader& run, std::optional<StepRange> chosen, Summary& summary) {
  std::vector<StepRow> steps = run.steps(chosen.value_or(StepRange{}));
  if (steps.empty()) return;
  summary.steps = std::ssize(steps);
  summary.firstStep = steps.front().step;
  summary.lastStep = steps.back().step;
  summary.firstLoss = ifFinite(steps.front().loss);
  summary.lastLoss = ifFinite(steps.back().loss);
  if (const auto validations = run.counters(kValidationLoss, {steps.front().step, steps.back().step});
      !validations.empty()) {
    summary.firstValidationLoss = ifFinite(validations.front().value);
    summary.lastValidationLoss = ifFinite(validations.back().value);
  }

  const StepRange steady = chosen ? StepRange{steps.front().step, steps.back().step} : steadySteps(steps);
  std::erase_if(steps, [&](const StepRow& step) { return step.step < steady.first; });
  const Pace pace = paceOf(steps);
  if (run.metadata()["steps"] != "unmarked") summary.stepNs = std::llround(pace.medianStepNs);
  if (pace.tokensPerS > 0) summary.tokensPerS = pace.tokensPerS;
  const CompleteSteps complete = completeStepsOf(steps, run.losses());
  summary.incompleteSteps = complete.leftOut;
  if (!complete.leftOut.empty()) summary.info.warnings.push_back(complete.warning());
  summary.breakdown = complete.steps.empty() ? breakdownOf(run, steady) : breakdownOver(run, complete.ranges);
  if (summary.breakdown.mean.totalWorkNs() > 0 && !complete.steps.empty())
    summary.idleFraction = summary.breakdown.idleFraction();
  summary.findings = findingsOf(run, summary.breakdown, steady);
  summary.modelFlopsPerS = modelFlopsPerS(run, steady);
  summary.collectives = run.collectiveTotals(steady);
  summary.criticalPath = criticalTotalsOver(run, complete.ranges);
  summary.matching = matchQualityOf(run);
}

Summary summaryOf(const RunReader& run, std::optional<StepRange> chosen, std::optional<double> peak) {
  Summary summary;
  run.snapshot([&] {
    summary.info = run.info();
    addSteps(run, chosen, summary);
    addPerRank(run, summary);
    summary.stragglers = stragglersOf(run);
    summary.kernels = run.kernelTotals(kKernelsListed);
    if (!peak) peak = peakFlopsPerS(run);
  });
  if (summary.stragglers) summary.stragglerSlowdown = summary.stragglers->slowdown;
  if (summary.modelFlopsPerS && peak) summary.mfu = *summary.modelFlopsPerS / (*peak * summary.info.ranks);
  return summary;
}

}  // namespace

Summary summarize(const RunReader& run, std::optional<double> peak) { return summaryOf(run, {}, peak); }

Summary summarizeSteps(const RunReader& run, StepRange steps) { return summaryOf(run, steps, {}); }

}  // namespace weft

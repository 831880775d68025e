#include "profiler/analysis/summary.h"

#include <cmath>

#include "profiler/analysis/statistics.h"

namespace weft {
namespace {

void addPerRank(const RunReader& run, Summary& summary) {
  for (int rank = 0; rank < summary.info.ranks; ++rank) summary.perRank.push_back({.rank = rank});
  for (const RankStepRow& total : run.rankTotals()) {
    if (total.rank < 0 || total.rank >= summary.info.ranks || total.firstWorkNs == total.lastWorkNs) continue;
    const std::int64_t spanNs = total.lastWorkNs - total.firstWorkNs;
    summary.perRank[total.rank] = {total.rank, spanNs, total.computeNs,
                                   spanNs - total.computeNs - total.transferNs};
  }
}

std::optional<double> ifFinite(double value) {
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

void addSteps(const RunReader& run, Summary& summary) {
  const std::vector<StepRow> steps = run.steps();
  if (steps.empty()) return;
  summary.steps = std::ssize(steps);
  summary.firstStep = steps.front().step;
  summary.lastStep = steps.back().step;
  summary.firstLoss = ifFinite(steps.front().loss);
  summary.lastLoss = ifFinite(steps.back().loss);

  const StepRange steady = steadySteps(steps);
  const Pace pace = paceOf(run.steps(steady));
  summary.stepNs = std::llround(pace.medianStepNs);
  if (pace.tokensPerS > 0) summary.tokensPerS = pace.tokensPerS;
  summary.breakdown = breakdownOf(run, steady);
  // Time whose records were lost is not known to be idle.
  if (summary.breakdown.mean.totalWorkNs() > 0 && summary.info.lostRecords == 0)
    summary.idleFraction = summary.breakdown.idleFraction();
  summary.findings = findingsOf(run, summary.breakdown);
}

}  // namespace

Summary summarize(const RunReader& run) {
  Summary summary;
  run.snapshot([&] {
    summary.info = run.info();
    addSteps(run, summary);
    addPerRank(run, summary);
  });
  return summary;
}

}  // namespace weft

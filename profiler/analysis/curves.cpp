#include "profiler/analysis/curves.h"

namespace weft {

Curves curvesOf(const RunReader& run, StepRange range) {
  std::vector<StepRow> steps;
  std::map<std::int64_t, std::pair<double, double>> idleAndAllNs;
  run.snapshot([&] {
    steps = run.steps(range);
    for (const RankStepRow& row : run.rankSteps(range)) {
      idleAndAllNs[row.step].first += static_cast<double>(row.idleNs);
      idleAndAllNs[row.step].second += static_cast<double>(row.idleNs + row.computeNs);
    }
  });
  const auto ratio = [](double part, double whole) {
    return whole > 0 ? part / whole : std::numeric_limits<double>::quiet_NaN();
  };
  Curves curves;
  for (const StepRow& step : steps) {
    curves.steps.push_back(step.step);
    curves.loss.push_back(step.loss);
    curves.gradNorm.push_back(step.gradNorm);
    curves.learningRate.push_back(step.learningRate);
    curves.stepNs.push_back(static_cast<double>(step.durNs()));
    curves.tokensPerS.push_back(ratio(1e9 * static_cast<double>(step.tokens), curves.stepNs.back()));
    const auto [idleNs, allNs] = idleAndAllNs[step.step];
    curves.idleFraction.push_back(ratio(idleNs, allNs));
  }
  return curves;
}

}  // namespace weft

#include "profiler/analysis/sampled_steps.h"

#include <algorithm>
#include <bit>

namespace weft {

SampledSteps sampleSteps(const RunReader& run, StepRange range, std::int64_t most) {
  SampledSteps sampled;
  run.snapshot([&] {
    const std::optional<StepRange> finished = run.finishedSteps(range);
    if (!finished) return;
    sampled.range = *finished;
    const auto spacing = static_cast<std::uint64_t>((finished->last - finished->first) / most) + 1;
    const auto stride = static_cast<std::int64_t>(std::bit_ceil(std::min(spacing, std::uint64_t{1} << 62)));
    for (std::int64_t step = finished->first; step < finished->last;) {
      sampled.steps.push_back(step);
      const std::int64_t next = step + std::min(stride - step % stride, finished->last - step);
      sampled.all = sampled.all && (next == step + 1 || !run.finishedSteps({step + 1, next - 1}));
      step = run.finishedSteps({next, finished->last}).value_or(StepRange{finished->last}).first;
    }
    sampled.steps.push_back(finished->last);
  });
  return sampled;
}

std::int64_t stepsWithin(std::int64_t rows, std::int64_t rowsPerStep) {
  constexpr std::int64_t kFewest = 4, kMost = 2048;
  return std::clamp(rows / std::max<std::int64_t>(rowsPerStep, 1), kFewest, kMost);
}

}  // namespace weft

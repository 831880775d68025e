#pragma once
#include "profiler/analysis/sampled_steps.h"

namespace weft {

/// A rank's memory in the step in which it needed most. Figures that the run lacks are 0.
struct RankMemory {
  int rank = 0;
  std::int64_t step = 0;
  double peakBytes = 0;
  double stateBytes = 0;    ///< Held between steps: weights, gradients and the optimizer's state.
  double encoderBytes = 0;  ///< The most that encoder activations held at once.
};

/// The peaks of one step's ranks.
struct StepMemory {
  std::int64_t step = 0;
  double lowestBytes = 0, meanBytes = 0, highestBytes = 0;
  int highestRank = 0;
};

struct RunMemory {
  SampledSteps steps;
  std::vector<RankMemory> ranks;      ///< By rank; empty if the run does not record its memory.
  std::vector<StepMemory> history;    ///< By step.
  std::optional<double> deviceBytes;  ///< What the smallest device holds.
};

/// Of the given ranks, which are in order, or of all if there are none.
RunMemory memoryOf(const RunReader& run, StepRange range = {}, const std::vector<int>& ranks = {});

}  // namespace weft

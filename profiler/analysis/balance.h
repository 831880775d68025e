#pragma once
#include "profiler/analysis/sampled_steps.h"

namespace weft {

/// A rank's share of one part in a mean step.
struct RankLoad {
  double samples = 0, tokens = 0, cost = 0;
  double tokensBefore = 0, costBefore = 0;  ///< Had nothing been reordered.
};

struct PartBalance {
  std::string part;             ///< "llm" or an encoder's name.
  std::vector<RankLoad> ranks;  ///< One for every rank of the run.
  /// The busiest rank's cost over the mean cost, each summed over the steps; 1 is even. Only ranks that ran
  /// the part count, and for the LLM ranks are compared within their stage.
  double imbalance = 1, imbalanceBefore = 1;
};

struct RunBalance {
  std::int64_t steps = 0;
  std::vector<PartBalance> parts;  ///< "llm" first, then encoders by name.
  /// The same ratio for all encoders' cost together, which is what reordering evens out.
  double encoderImbalance = 1, encoderImbalanceBefore = 1;
};

RunBalance balanceOf(const RunReader& run, StepRange range = {});
RunBalance balanceOf(const RunReader& run, const SampledSteps& steps);

/// As many steps of a range as can have their loads read in a moment.
SampledSteps stepsForLoads(const RunReader& run, StepRange range);

enum class Burden : std::uint8_t { Cost, CostBefore, ComputeTime };

/// What each rank had to do in each of some steps.
struct BurdenMap {
  SampledSteps steps;
  Burden burden = Burden::Cost;
  std::vector<int> ranks;
  /// By step, then by place in `ranks`: forward FLOPs of all parts, or nanoseconds.
  std::vector<std::vector<double>> values;
};

/// Steps that `known`, an earlier map of the same run, already has are not read again.
BurdenMap burdenMapOf(const RunReader& run, SampledSteps steps, Burden burden,
                      const BurdenMap* known = nullptr);

}  // namespace weft

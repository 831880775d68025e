#pragma once
#include "storage/run/run_reader.h"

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

}  // namespace weft

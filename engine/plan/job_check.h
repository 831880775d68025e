#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "engine/job/samples.h"

namespace weft {

/// Where a rank sits. The LLM coordinates are -1 on a rank that only runs encoders.
struct RankPlace {
  int rank = 0, node = 0;
  int stage = -1, dp = -1, cp = -1, tp = -1, ep = -1;
  int encoderGroup = -1;    ///< Its long-short sequence group; -1 if it runs no encoder.
  std::vector<int> layers;  ///< The LLM layers that it holds.
};

std::vector<RankPlace> rankMap(const Job& job);

struct PlanFacts {
  std::int64_t actions = 0, messages = 0, collectives = 0;
};

/// Plans a step for all ranks, and proves that its communication matches and cannot deadlock.
/// Throws std::runtime_error, naming the ranks and actions, if not.
PlanFacts checkStep(const Job& job, const StepSamples& samples);

}  // namespace weft

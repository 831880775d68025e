#pragma once
#include <vector>

#include "tests/synthetic/synthetic_run.h"

namespace weft {

struct SyntheticAction {
  SpanInfo info;
  std::int64_t durNs = 0;  ///< Of anything but a wait.
  int posters = 0;         ///< A wait ends once so many ranks have posted and the link has carried the data.
};

struct SyntheticPlan {
  std::vector<SyntheticAction> actions;
  std::vector<LoadInfo> loads;
};

SyntheticPlan planSyntheticRank(const SyntheticJob& job, std::int64_t step, int rank);

/// The same in [-1, 1) for the same arguments.
double syntheticNoise(const SyntheticJob& job, std::int64_t step, std::int64_t a, std::int64_t b);
/// The pictures' share of the encoder work, which drifts from 3/4 to 1/4.
double pictureShare(std::int64_t step);

}  // namespace weft

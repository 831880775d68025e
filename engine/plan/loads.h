#pragma once
#include <vector>

#include "engine/job/observer.h"
#include "engine/plan/assignment.h"

namespace weft {

/// A rank's share of each microbatch, for the LLM and each encoder, with and without reordering.
/// The names point into `plan`.
std::vector<LoadInfo> loadsOf(const JobPlan& plan, const Assignment& assignment, std::int64_t step, int rank);

/// The passes of the LLM and the encoders that `rank` is the first rank of, with no file or line.
/// The names point into `plan`.
std::vector<SampleInfo> samplesOf(const JobPlan& plan, const Assignment& assignment, std::int64_t step,
                                  int rank);

}  // namespace weft

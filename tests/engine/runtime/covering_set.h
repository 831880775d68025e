#pragma once
#include <string>
#include <vector>

#include "profiler/session/job_source.h"

namespace weft {

/// At least 40 settings for the tiny job, on at most 16 ranks each, among which every two choices of
/// different features meet. Throws if some two cannot.
std::vector<std::string> coveringSet(const JobSource& tinyJob);

}  // namespace weft

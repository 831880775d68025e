#pragma once
#include "storage/run/run_reader.h"

namespace weft {

/// The finished steps of a range, or evenly spaced ones where reading them all would take too long.
struct SampledSteps {
  std::vector<std::int64_t> steps;
  StepRange range;  ///< From its first finished step to its last.
  bool all = true;
};

/// At most about `most` steps, the first and the last among them. Most stay the same as the range grows.
SampledSteps sampleSteps(const RunReader& run, StepRange range, std::int64_t most);

/// How many steps to read, if each takes `rowsPerStep` rows and all should take about `rows`.
std::int64_t stepsWithin(std::int64_t rows, std::int64_t rowsPerStep);

}  // namespace weft

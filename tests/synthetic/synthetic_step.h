#pragma once
#include "tests/synthetic/synthetic_run.h"

namespace weft {

/// Simulates one step from `startNs`, reports it, and returns when it ends.
std::int64_t playSyntheticStep(const SyntheticJob& job, std::int64_t step, std::int64_t startNs,
                               std::span<Observer* const> ranks);

}  // namespace weft

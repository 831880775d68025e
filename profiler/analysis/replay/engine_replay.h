#pragma once
#include "profiler/analysis/stragglers.h"

namespace weft {

/// Replays steps of a run that Weft's engine recorded, spread over those after warm-up.
std::optional<Stragglers> replayEngineRun(const RunReader& run);

}  // namespace weft

#pragma once
#include "profiler/analysis/trace/matching.h"

namespace weft {

/// Moves every host onto the first rank's clock, in the trace and in the run. A collective ends at the same
/// moment on all its ranks, however late one came to it, so the ends give the offsets. Returns false, with a
/// warning, if some host has nothing to align on; then no times may be compared across ranks.
bool alignClocks(RunWriter& writer, Trace& trace, const std::vector<MatchSeries>& proposed);

}  // namespace weft

#pragma once
#include "profiler/analysis/trace/matching.h"

namespace weft {

/// Writes every exchange, split into waiting and transfer where it was matched, and the transfers they imply.
void writeCollectives(RunWriter& writer, const Trace& trace, const std::vector<Match>& matches,
                      const std::vector<StepRow>& steps);

}  // namespace weft

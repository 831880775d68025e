#pragma once
#include "profiler/analysis/trace/matching.h"

namespace weft {

/// Writes every exchange, split into waiting and transfer where it was matched, and the transfers they imply.
/// Unless they are `timed`, their lengths say nothing.
void writeCollectives(RunWriter& writer, const Trace& trace, const std::vector<Match>& matches,
                      const std::vector<StepRow>& steps, bool timed = true);

/// Writes how much of the communication was matched by a guess, and how much lacks a member.
void writeMatchQuality(RunWriter& writer, const Trace& trace, const std::vector<Match>& matches);

}  // namespace weft

#pragma once
#include "profiler/analysis/trace/rank_trace.h"

namespace weft {

/// Marks as not recorded, in the trace and in the run, the steps that a rank did not capture, and all steps
/// of a rank that has NCCL's operations but no kernels.
void markUnrecordedSteps(RunWriter& writer, Trace& trace, const std::vector<StepRow>& steps);

/// Warns where the figures do not mean what they seem to: of ranks with several GPUs, and of a GPU's program
/// that is judged by its host.
void warnOfBlindSpots(RunWriter& writer, const Trace& trace);

}  // namespace weft

#pragma once
#include "profiler/analysis/trace/rank_trace.h"

namespace weft {

/// Writes each rank's compute, communication, overlap and idle time, and the statistics of its kernels.
void writeDeviceTotals(RunWriter& writer, const Trace& trace);

}  // namespace weft

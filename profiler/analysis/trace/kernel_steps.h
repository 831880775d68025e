#pragma once
#include "profiler/analysis/trace/rank_trace.h"

namespace weft {

/// The marked steps in order, each lasting until the device work that was launched in it has ended. Steps
/// that lie mostly where capture was paused are left out.
std::vector<StepRow> markedSteps(const Trace& trace);

/// A step of a foreign run, which has no loss and no tokens.
StepRow foreignStep(std::int64_t step, Interval times);

/// Cuts a step into parts that each hold a bounded amount of work.
std::vector<StepRow> slicesOf(const StepRow& step, const Trace& trace);

}  // namespace weft

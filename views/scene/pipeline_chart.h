#pragma once
#include "profiler/analysis/step_schedule.h"
#include "views/scene/chart.h"

namespace weft {

/// The Pick::item of an action or a bubble. Choosing one ends the following of any other microbatch.
struct SchedulePick {};

/// The schedule of the last selected step. It follows the selected microbatch, and explains the bubble that
/// holds the selected time on the selected rank. Its axis counts nanoseconds from the step's start.
ChartPtr pipelineChart(const RunReader& run, const Selection& selection);

}  // namespace weft

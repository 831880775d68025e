#pragma once
#include "profiler/analysis/memory.h"
#include "views/scene/chart.h"

namespace weft {

/// Each rank's largest use of memory in the selected steps, stacked by what holds it. Where ranks outnumber
/// the bars that fit, a bar is the fullest of its neighbours.
ChartPtr memoryChart(const RunReader& run, const Selection& selection);

/// The highest, mean and lowest peak of the selected ranks, step by step.
ChartPtr memoryHistoryChart(const RunReader& run, const Selection& selection);

}  // namespace weft

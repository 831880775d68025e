#pragma once
#include "profiler/analysis/breakdown.h"
#include "views/scene/chart.h"

namespace weft {

/// Where a mean step goes, on the mean rank and on each rank. Past 16 ranks, neighbours share a bar.
ChartPtr breakdownChart(const Breakdown& breakdown);

}  // namespace weft

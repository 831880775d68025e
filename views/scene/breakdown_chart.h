#pragma once
#include "profiler/analysis/breakdown.h"
#include "views/scene/chart.h"

namespace weft {

/// Where a mean step goes, on the mean rank and on each rank. Past 16 ranks, neighbours share a bar, and
/// the ranks of `of` get one more. Its steps, if any, are those that the breakdown was made of.
ChartPtr breakdownChart(const Breakdown& breakdown, const Selection& of = {});

}  // namespace weft

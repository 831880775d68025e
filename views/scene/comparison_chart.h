#pragma once
#include <vector>

#include "profiler/analysis/comparison.h"
#include "views/scene/chart.h"

namespace weft {

/// One run against one or more others, on one scale of time. All comparisons have the same `before`.
ChartPtr comparisonChart(const std::vector<Comparison>& comparisons);

}  // namespace weft

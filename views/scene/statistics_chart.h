#pragma once
#include "profiler/analysis/summary.h"
#include "views/scene/chart.h"

namespace weft {

/// Tables of a run's kernels, collectives, ranks and critical path, as far as it has them.
ChartPtr statisticsChart(const Summary& summary);

}  // namespace weft

#pragma once
#include "views/scene/chart.h"
#include "views/scene/differences.h"

namespace weft {

/// A table of differences. Where there is room, each change in time is also a bar over its band of noise.
ChartPtr differencesChart(std::vector<Difference> differences);

}  // namespace weft

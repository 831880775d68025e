#pragma once
#include "profiler/analysis/balance.h"
#include "views/scene/chart.h"

namespace weft {

enum class LoadMeasure : std::uint8_t { Cost, Tokens };

/// Each rank's load in a mean one of the selected steps, stacked by part, before and after reordering. Where
/// ranks outnumber the bars that fit, a bar is the busiest of its neighbours.
ChartPtr balanceChart(const RunReader& run, const Selection& selection,
                      LoadMeasure measure = LoadMeasure::Cost);
ChartPtr balanceChart(RunBalance balance, SampledSteps steps, const Selection& selection = {},
                      LoadMeasure measure = LoadMeasure::Cost);

}  // namespace weft

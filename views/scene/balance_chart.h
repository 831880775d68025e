#pragma once
#include "profiler/analysis/balance.h"
#include "views/scene/chart.h"

namespace weft {

enum class LoadMeasure : std::uint8_t { Cost, Tokens };

/// Each rank's load in a mean one of `steps`, stacked by part, before and after reordering. Where ranks
/// outnumber the bars that fit, a bar is the busiest of its neighbours.
ChartPtr balanceChart(RunBalance balance, StepRange steps, LoadMeasure measure = LoadMeasure::Cost);

}  // namespace weft

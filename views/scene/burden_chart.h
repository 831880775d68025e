#pragma once
#include "profiler/analysis/balance.h"
#include "views/scene/chart.h"

namespace weft {

/// A heat map of ranks by steps: each rank's burden over the mean of its step. Where ranks outnumber the rows
/// that fit, a row is the busiest of its neighbours.
ChartPtr burdenChart(const RunReader& run, const Selection& selection, Burden burden = Burden::Cost);
ChartPtr burdenChart(std::shared_ptr<const BurdenMap> map, const Selection& selection);

/// The columns for a view: the whole run, or, if that is too long to show every step, those around the
/// selected ones.
SampledSteps stepsAround(const RunReader& run, const Selection& selection);

}  // namespace weft

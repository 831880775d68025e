#pragma once
#include "profiler/analysis/curves.h"
#include "views/scene/chart.h"

namespace weft {

struct RunCurves {
  std::string title;
  Curves curves;
};

/// The curves of the runs that `run` continues, oldest first, as far back as their files can be read.
std::vector<RunCurves> ancestorCurvesOf(const RunReader& run);
/// The curves of `run` itself.
RunCurves titledCurvesOf(const RunReader& run);

/// Loss and throughput over steps, one colour to a run. Clicking a step of the last run selects it.
ChartPtr curvesChart(std::vector<RunCurves> runs);

}  // namespace weft

#pragma once
#include "profiler/analysis/traffic.h"
#include "views/scene/chart.h"

namespace weft {

/// The kinds worth offering: "reshard" first, then the others by size, and "all" if there are several.
std::vector<std::string> trafficKinds(const Traffic& traffic);

/// Bytes of one kind from each rank to each, in a mean one of `steps`. Where ranks outnumber the cells that
/// fit, a cell is the sum over a block of neighbours.
ChartPtr trafficChart(const Traffic& traffic, const std::string& kind, StepRange steps);

}  // namespace weft

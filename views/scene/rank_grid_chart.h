#pragma once
#include "views/scene/chart.h"
#include "views/scene/layout_facts.h"

namespace weft {

/// Ranks beyond these are left out of the picture.
inline constexpr int kMostGridRanks = 1024;

/// The LLM's grid and the encoders', each on the nodes, and which of their groups cross nodes.
/// Expects a valid job.
ChartPtr rankGridChart(const Job& job, GridAxis colouredBy);

}  // namespace weft

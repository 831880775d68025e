#pragma once
#include "profiler/analysis/rank_places.h"
#include "profiler/analysis/traffic.h"
#include "views/scene/chart.h"

namespace weft {

/// What the charts of traffic draw from.
struct PlacedTraffic {
  RunTraffic traffic;
  RankPlaces places;
  std::vector<int> ranks;  ///< Those that were recorded, and those that they sent to.
  int recordedRanks = 1;
};
using PlacedTrafficPtr = std::shared_ptr<const PlacedTraffic>;

PlacedTrafficPtr placedTrafficOf(const RunReader& run, const Selection& selection);

/// Null if there is some traffic to show.
ChartPtr noTrafficChart(const PlacedTraffic& placed);

/// "1.20 GiB/s", or a dash if no transfer was timed.
std::string bandwidthText(const LinkUse& use);

}  // namespace weft

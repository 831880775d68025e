#include "views/scene/placed_traffic.h"

#include <algorithm>
#include <set>

#include "views/scene/chart_parts.h"
#include "views/scene/figures.h"

namespace weft {

PlacedTrafficPtr placedTrafficOf(const RunReader& run, const Selection& selection) {
  auto placed = std::make_shared<PlacedTraffic>();
  run.snapshot([&] {
    placed->places = placesOf(run);
    placed->traffic = trafficOf(run, selection.steps.value_or(StepRange{}), placed->places.nodes);
    placed->ranks = run.info().rankIds;
  });
  placed->recordedRanks = std::max(static_cast<int>(placed->ranks.size()), 1);
  std::set<int> ranks(placed->ranks.begin(), placed->ranks.end());
  for (const TrafficMatrix& matrix : placed->traffic.kinds)
    for (const TrafficCell& cell : matrix.cells) ranks.insert({cell.srcRank, cell.dstRank});
  placed->ranks.assign(ranks.begin(), ranks.end());
  return placed;
}

ChartPtr noTrafficChart(const PlacedTraffic& placed) {
  const RunTraffic& traffic = placed.traffic;
  if (traffic.steps.steps.empty())
    return emptyChart("No traffic to show", "Select a finished step to see what its ranks sent.");
  if (traffic.kinds.empty())
    return emptyChart("No traffic",
                      "No transfer between ranks was recorded in " + sampledText(traffic.steps) + ".");
  return nullptr;
}

std::string bandwidthText(const LinkUse& use) {
  const std::optional<double> rate = use.bytesPerS();
  return rate ? bytesText(*rate) + "/s" : kNoFigure;
}

}  // namespace weft

#pragma once
#include "views/scene/placed_traffic.h"

namespace weft {

enum class TrafficMeasure : std::uint8_t { Bytes, Bandwidth, Exposed };
enum class LinkScope : std::uint8_t { All, InsideNodes, AcrossNodes };

struct TrafficChoice {
  std::string kind;  ///< Empty for all.
  TrafficMeasure measure = TrafficMeasure::Bytes;
  LinkScope scope = LinkScope::All;
};

/// With more ranks than this, a cell of the matrix is the sum over a block of neighbours.
inline constexpr int kMostCellsAcross = 64;

/// Traffic from each rank to each, in a mean one of the selected steps.
ChartPtr trafficChart(const RunReader& run, const Selection& selection, const TrafficChoice& choice = {});
ChartPtr trafficChart(const PlacedTrafficPtr& placed, const TrafficChoice& choice = {});

/// Part of that matrix, rank by rank: the blocks of the first and the last selected rank, or else those of
/// the largest cell.
ChartPtr trafficDetailChart(const PlacedTrafficPtr& placed, const Selection& selection,
                            const TrafficChoice& choice);

}  // namespace weft

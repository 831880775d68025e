#pragma once
#include "views/scene/placed_traffic.h"

namespace weft {

/// The Pick::item of a row: a kind of traffic, or all if it is empty.
struct KindPick {
  std::string kind;
};

/// Bytes, bandwidth and exposed time in a mean one of the selected steps, by kind, inside and across nodes.
ChartPtr trafficTable(const RunReader& run, const Selection& selection);
ChartPtr trafficTable(PlacedTrafficPtr placed, std::optional<std::string> markedKind = {});

}  // namespace weft

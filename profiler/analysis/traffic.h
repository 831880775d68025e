#pragma once
#include "profiler/analysis/sampled_steps.h"

namespace weft {

/// What crossed one link, or several, in a mean step.
struct LinkUse {
  double bytes = 0;
  double exposedNs = 0;                ///< Summed over the ranks that waited.
  double timedBytes = 0, timedNs = 0;  ///< Of the transfers whose time on the link is known.

  std::optional<double> bytesPerS() const;
  LinkUse& operator+=(const LinkUse& other);
};

struct TrafficCell {
  int srcRank = 0, dstRank = 0;
  bool acrossNodes = false;
  LinkUse use;
};

struct TrafficMatrix {
  std::string kind;                ///< "reshard", "pipeline", ...
  std::vector<TrafficCell> cells;  ///< Pairs that exchanged anything, by source and destination.
  LinkUse insideNodes, acrossNodes;
  LinkUse total;  ///< It also has the time of transfers whose ends are not known.
};

struct RunTraffic {
  SampledSteps steps;
  std::vector<TrafficMatrix> kinds;  ///< Most bytes first.
};

/// `nodes` has each rank's node, or -1; without it, all ranks are on one.
RunTraffic trafficOf(const RunReader& run, StepRange range = {}, const std::vector<int>& nodes = {});

}  // namespace weft

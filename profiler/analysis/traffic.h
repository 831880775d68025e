#pragma once
#include "storage/run/run_reader.h"

namespace weft {

struct TrafficCell {
  int srcRank = 0, dstRank = 0;
  std::int64_t bytes = 0;
};

struct TrafficMatrix {
  std::string kind;                ///< "reshard", "pipeline", ...
  std::vector<TrafficCell> cells;  ///< Pairs that exchanged anything, by source and destination.
  std::int64_t totalBytes = 0, largestBytes = 0;
};

/// Bytes summed over `steps` steps.
struct Traffic {
  int ranks = 0;
  std::int64_t steps = 0;
  std::vector<TrafficMatrix> kinds;  ///< By name.
  TrafficMatrix all;                 ///< Of kind "all".
};

Traffic trafficOf(const RunReader& run, StepRange range = {});

}  // namespace weft

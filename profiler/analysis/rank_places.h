#pragma once
#include "storage/run/run_reader.h"

namespace weft {

/// Where each rank of a run lies. The vectors are by rank, with -1 where the run does not say.
struct RankPlaces {
  std::vector<int> stages, replicas;
  /// Ranks at the same place within their stages form a pipeline. Each list is in the order of stages, and
  /// ends with any ranks that only run encoders.
  std::vector<std::vector<int>> pipelines;
  std::vector<int> nodes;  ///< Empty if the run does not say.
  int nodeCount = 0;
  bool plannedNodes = false;  ///< All ranks ran on one host, and `nodes` follows `layout.ranks_per_node`.
};

RankPlaces placesOf(const RunReader& run);

/// A whole number among the job's resolved keys, or `otherwise`.
std::int64_t numberSetting(const RunDescription& run, const std::string& key, std::int64_t otherwise);
/// Those that each replica runs in a step; 0 if the run does not say.
int microbatchesOf(const RunDescription& run);

}  // namespace weft

#pragma once
#include <cstdint>
#include <span>

#include "profiler/analysis/activity.h"
#include "profiler/analysis/replay/replay_graph.h"

namespace weft {

/// Which compute spans of a step would take equally long without stragglers.
enum class AlikeWork : std::uint8_t {
  SameName,
  SameNameAndAction,  ///< Each rank's spans of one name and action count as one piece of work.
};

/// Each rank is a chain of what it did, and a wait also follows the posts of all who took part. Transfers and
/// host time keep their lengths. `ranks` holds the spans of one step, all ended.
ReplayStep replayOf(std::span<const RankActivity> ranks, AlikeWork alike);

}  // namespace weft

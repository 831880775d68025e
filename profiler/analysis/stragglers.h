#pragma once
#include <span>

#include "profiler/analysis/replay/replay_graph.h"
#include "storage/run/run_writer.h"

namespace weft {

/// What replaying steps with all work of a kind equally long says of a run.
struct Stragglers {
  double slowdown = 1;  ///< The recorded durations' step over the even ones'.
  /// "rank", "stage", "sequence" (lengths differ between microbatches), "communication" or "noise"; "none"
  /// below a slowdown of 1.05.
  std::string cause;
  int rank = -1, stage = -1;  ///< The one to blame, for that cause.
  /// How much of the lost time comes back with each kind of unevenness, in this order. They add up to 1.
  double stageShare = 0, rankShare = 0, variationShare = 0, communicationShare = 0;
  std::int64_t steps = 0;  ///< Replayed.
};

struct ReplayRank {
  int rank = 0, stage = -1;
};

/// An operation's `rank` is an index into `ranks`. Nothing if no step can be replayed.
std::optional<Stragglers> blameStragglers(std::span<const ReplayStep> steps,
                                          std::span<const ReplayRank> ranks);

/// They are kept as the metadata keys "straggler.*".
void writeStragglers(RunWriter& writer, const Stragglers& stragglers);
std::optional<Stragglers> stragglersOf(const RunReader& run);

}  // namespace weft

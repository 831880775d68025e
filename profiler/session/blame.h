#pragma once
#include <optional>
#include <span>
#include <string>

#include "profiler/session/launcher.h"
#include "profiler/session/worker_protocol.h"

namespace weft {

bool endedWith(const WorkerExit& exit, WorkerStatus status);
/// Whether the rank finished or stopped on request.
bool endedWell(const WorkerExit& exit);
/// Whether the rank failed for a reason of its own. An abort leaves doubt, as a communication library may
/// abort on losing a peer.
bool isSurelyCulprit(const WorkerExit& exit);

/// The rank that brought a job down.
struct Blame {
  int rank = 0;
  std::optional<WorkerExit> exit;  ///< Empty if it still ran, while others gave up waiting for it.
};

/// Finds the culprit among `ranks` ranks, given those that ended, in the order in which they were seen.
/// Empty if all of them ended well.
std::optional<Blame> findCulprit(std::span<const WorkerExit> exits, int ranks);

/// What happened to the rank, as in "was killed by signal 11 (Segmentation fault)".
std::string describeFate(const Blame& blame);

}  // namespace weft

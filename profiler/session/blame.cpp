#include "profiler/session/blame.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <vector>

namespace weft {

bool endedWith(const WorkerExit& exit, WorkerStatus status) {
  return exit.signal == 0 && exit.status == static_cast<int>(status);
}

bool endedWell(const WorkerExit& exit) {
  return endedWith(exit, WorkerStatus::Finished) || endedWith(exit, WorkerStatus::Stopped);
}

bool isSurelyCulprit(const WorkerExit& exit) {
  return !endedWell(exit) && !endedWith(exit, WorkerStatus::LostPeer) && exit.signal != SIGABRT;
}

std::optional<Blame> findCulprit(std::span<const WorkerExit> exits, int ranks) {
  const auto victim = std::ranges::find_if_not(exits, endedWell);
  if (victim == exits.end()) return std::nullopt;

  auto culprit = std::ranges::find_if(exits, isSurelyCulprit);
  if (culprit == exits.end()) culprit = std::ranges::find(exits, SIGABRT, &WorkerExit::signal);
  if (culprit != exits.end()) return Blame{culprit->rank, *culprit};

  std::vector<bool> ended(ranks);
  for (const WorkerExit& exit : exits) ended.at(exit.rank) = true;
  for (int rank = 0; rank < ranks; ++rank)
    if (!ended[rank]) return Blame{rank, std::nullopt};
  return Blame{victim->rank, *victim};
}

std::string describeFate(const Blame& blame) {
  if (!blame.exit) return "stopped answering the other ranks";
  const WorkerExit& exit = *blame.exit;
  if (exit.signal != 0)
    return fmt::format("was killed by signal {} ({})", exit.signal, ::strsignal(exit.signal));
  if (endedWith(exit, WorkerStatus::LostPeer)) return "lost contact with the other ranks";
  if (endedWith(exit, WorkerStatus::Failed) || endedWith(exit, WorkerStatus::BadInput)) return "failed";
  return fmt::format("exited with status {}", exit.status);
}

}  // namespace weft

#include "profiler/collect/captured_job.h"

#include <fmt/core.h>

#include "profiler/capture/capture_settings.h"
#include "profiler/capture/spool_records.h"

namespace weft::capture {
namespace {

/// Above the engine's own communicators.
constexpr std::int64_t kFirstCommunicator = 1'000'000;
constexpr std::size_t kWarningsKept = 100;

}  // namespace

CapturedJob::Seat CapturedJob::seat(const SpoolSource& source, std::int64_t forkedFrom) {
  const auto parent = rankOfProcess_.find({source.host, forkedFrom});
  int rank = source.rank;
  if (rank < 0 && parent != rankOfProcess_.end()) rank = parent->second;
  if (rank < 0)
    for (rank = 0; processesOfRank_.contains(rank);) ++rank;
  const int number = processesOfRank_[rank]++;
  rankOfProcess_[{source.host, source.pid}] = rank;
  if (number > 0 && forkedFrom == 0)
    warn(rank, fmt::format("Several processes are rank {}, and each has tracks of its own there. If they are "
                           "different ranks, set {} in each.",
                           rank, kRankVariable));
  return {rank, number};
}

void CapturedJob::expectRanks(int ranks) {
  if (role == CaptureRole::Whole && ranks > worldSize_ && ranks <= kMaxRanks)
    writer.setWorldSize(worldSize_ = ranks);
}

std::int64_t CapturedJob::communicatorId(std::int64_t hash) {
  return communicators_.try_emplace(hash, Members{kFirstCommunicator + std::ssize(communicators_)})
      .first->second.id;
}

void CapturedJob::addMember(std::int64_t hash, std::string_view name, int size, int index, int rank) {
  if (index < 0 || index >= size || size > kMaxRanks) return;
  Communicator row{communicatorId(hash), std::string(name), size, std::vector<int>(index + 1, -1)};
  if (name.empty()) row.name = fmt::format("{:#x}", static_cast<std::uint64_t>(hash));
  row.ranks.back() = rank;
  writer.addCommunicator(row);
  communicators_[hash].size = size;
  communicators_[hash].ranks[index] = rank;
}

int CapturedJob::sizeOf(std::int64_t hash) const {
  const auto found = communicators_.find(hash);
  return found != communicators_.end() ? found->second.size : 0;
}

int CapturedJob::rankAt(std::int64_t hash, int index) const {
  const auto found = communicators_.find(hash);
  return found != communicators_.end() && found->second.ranks.contains(index) ? found->second.ranks.at(index)
                                                                              : -1;
}

void CapturedJob::warn(int rank, const std::string& message) {
  if (warnings_.size() >= kWarningsKept || !warnings_.insert(message).second) return;
  writer.addWarning(message);
  writer.addLog({0, wallClockNs(), rank, "warning", message});
  newWarnings.push_back(message);
}

}  // namespace weft::capture

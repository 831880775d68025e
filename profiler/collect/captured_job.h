#pragma once
#include <map>
#include <set>

#include "profiler/collect/capture_collector.h"
#include "storage/spool/spool_reader.h"

namespace weft::capture {

/// What the processes of one recording share: ranks, communicators and warnings.
class CapturedJob {
public:
  CapturedJob(RunWriter& runWriter, CaptureRole captureRole) : writer(runWriter), role(captureRole) {}

  /// `number` counts the processes that have the rank, from 0.
  struct Seat {
    int rank = 0, number = 0;
  };
  /// A process whose environment named no rank joins the one that it was forked from, or takes a free one.
  Seat seat(const SpoolSource& source, std::int64_t forkedFrom);
  int ranks() const { return static_cast<int>(processesOfRank_.size()); }
  void expectRanks(int ranks);

  /// The run's small number for one of NCCL's hashes.
  std::int64_t communicatorId(std::int64_t hash);
  void addMember(std::int64_t hash, std::string_view name, int size, int index, int rank);
  int sizeOf(std::int64_t hash) const;
  /// The job's rank at a place in a communicator; -1 if that process was not recorded.
  int rankAt(std::int64_t hash, int index) const;

  void warn(int rank, const std::string& message);

  RunWriter& writer;
  const CaptureRole role;
  std::vector<std::string> newWarnings;
  std::int64_t spans = 0;

private:
  struct Members {
    std::int64_t id = 0;
    int size = 0;
    std::map<int, int> ranks;
  };
  std::map<std::pair<std::string, std::int64_t>, int> rankOfProcess_;
  std::map<int, int> processesOfRank_;
  std::map<std::int64_t, Members> communicators_;
  std::set<std::string> warnings_;
  int worldSize_ = 0;
};

}  // namespace weft::capture

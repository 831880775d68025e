#pragma once
#include <deque>

#include "profiler/import/staging/trace_sink.h"

namespace weft {

/// Throws std::invalid_argument, naming both files, if a process of the last file claims a rank that is
/// taken.
class RankClaims {
public:
  void check(const std::deque<TraceProcess>& processes);

private:
  std::map<int, const ImportedFile*> owners_;
  std::size_t checked_ = 0;
};

/// Gives every process a rank of its own, a host and a base time, and warns of what was guessed or is
/// missing. Returns the size of the job.
int settleRanks(std::deque<TraceProcess>& processes, bool renumber, std::vector<std::string>& warnings);

}  // namespace weft

#pragma once
#include <cstdint>
#include <optional>
#include <string>

namespace weft {

/// One rank's device work over the whole run. Overlapping work counts once.
struct DeviceTotalRow {
  int rank = 0;
  std::int64_t startNs = 0, endNs = 0;
  std::int64_t busyNs = 0;  ///< With any kernel, copy or memset.
  std::int64_t computeNs = 0, communicationNs = 0;
  std::int64_t overlapNs = 0;  ///< With both of those.
  std::int64_t lostNs = 0;     ///< Not busy, but its records are missing.
};

/// All device work of one name on a rank, or on all ranks.
struct KernelRow {
  std::string name;
  int rank = 0;
  std::string role;  ///< "compute", "communication" or "copy".
  std::int64_t count = 0, totalNs = 0, minNs = 0, maxNs = 0;
};

/// One rank's part in a collective.
struct CollectiveRow {
  std::int64_t step = -1, communicator = -1, sequence = -1;
  int rank = 0;
  std::string operation;
  std::int64_t startNs = 0;
  std::int64_t waitNs = -1;  ///< Until the last rank arrived; -1 if it was not matched with other ranks.
  std::int64_t transferNs = 0;
  std::int64_t busBytes = -1;  ///< What this rank sends.
  int lastRank = -1;
};

struct CollectiveTotal {
  std::string operation;
  std::int64_t count = 0, matched = 0, waitNs = 0, transferNs = 0;  ///< Summed over the ranks.
  std::optional<double> busBytesPerS;
};

/// What one kind of traffic between two ranks cost in a step. A collective has only its `srcRank`.
struct ExchangeRow {
  std::int64_t step = 0;
  std::string kind;
  int srcRank = -1, dstRank = -1;
  std::int64_t exposedNs = 0;                ///< Idle time of the cause "transfer".
  std::int64_t timedBytes = 0, timedNs = 0;  ///< Of those transfers whose time on the link is known.
};

/// One pass of the LLM over a sample, or of an encoder over one of its pictures or clips.
struct SampleRow {
  std::int64_t step = 0;
  int sample = 0;
  std::string part;
  int item = 0, microbatch = 0;
  int rank = 0, ranks = 1;  ///< The first that runs it, and how many of one stage share it.
  int rankBefore = 0;       ///< Had nothing been reordered.
  std::int64_t length = 0;
  double cost = 0;
  std::string source, file;  ///< `file` is empty, and `line` -1, if not known.
  std::int64_t line = -1;
};

/// A piece of the chain of work that a step could not have been shorter than.
struct CriticalRow {
  std::int64_t step = 0;
  int rank = 0;
  std::int64_t startNs = 0, durNs = 0;
  std::string activity;  ///< "compute", or an idle cause's word.
};

}  // namespace weft

#pragma once
#include <deque>
#include <limits>

#include "profiler/analysis/trace/intervals.h"
#include "profiler/analysis/trace_analysis.h"

namespace weft {

enum class WorkRole : std::uint8_t { Compute, Communication, Copy };
inline constexpr std::int64_t kNoLaunch = std::numeric_limits<std::int64_t>::min();

/// A kernel, a copy, or whatever stands in for them.
struct Work : Interval {
  std::int64_t launchNs = kNoLaunch;  ///< When the call that launched it returned.
  NameId name{};
  WorkRole role = WorkRole::Compute;
};

/// A rank's part in a collective or a message.
struct Exchange : Interval {
  std::string_view operation;
  int peer = -1;
  std::int64_t communicator = -1, sequence = -1, bytes = -1;
  int match = -1;  ///< The same for all parts of one; -1 if it was not matched.
};

/// What the analysis needs of one rank's spans. Each list is in the order of starts.
struct RankTrace {
  int rank = 0;
  std::string host;
  std::deque<Work> work;  ///< There may be millions, and a vector needs twice its size to grow.
  std::vector<Exchange> exchanges;
  std::map<std::int64_t, Interval> stepMarks;
  TimeSet dataWaits;
  TimeSet lost, paused;  ///< Where records are missing, and the part of that in which capture was off.
  /// Only in a timeline of operations.
  int stage = -1, replica = -1;
  std::vector<NewSpan> operations;

  void shift(std::int64_t offsetNs);
};

struct Trace {
  std::vector<std::string> names;  ///< By NameId; the exchanges point into them.
  std::vector<RankTrace> ranks;
  bool onDevice = true;  ///< Otherwise host operators stand in for kernels.

  const std::string& text(NameId id) const { return names.at(static_cast<std::size_t>(id)); }
};

Trace readTrace(const RunReader& run, const TraceRules& rules);

}  // namespace weft

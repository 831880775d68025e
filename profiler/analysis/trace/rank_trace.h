#pragma once
#include <deque>
#include <limits>

#include "profiler/analysis/trace/intervals.h"
#include "profiler/analysis/trace_analysis.h"

namespace weft {

enum class WorkRole : std::uint8_t { Compute, Communication, Copy };
inline constexpr std::int64_t kNoLaunch = std::numeric_limits<std::int64_t>::min();

/// A kernel, a copy, or whatever stands in for them.
struct TraceWork : Interval {
  std::int64_t launchNs = kNoLaunch;  ///< When the call that launched it returned.
  NameId name{};
  WorkRole role = WorkRole::Compute;
};

/// A rank's part in a collective or a message.
struct Exchange : Interval {
  std::string_view operation;
  int peer = -1;
  std::int64_t communicator = -1, sequence = -1, bytes = -1;
  std::int64_t correlation = -1;
  std::int64_t step = -1;  ///< The marked step in which its own rank issued it.
  int match = -1;          ///< The same for all parts of one; -1 if it was not matched.
  bool unfinished = false;

  bool isMessage() const { return operation == "send" || operation == "recv"; }
};

/// What the analysis needs of one rank's spans. Each list is in the order of starts.
struct RankTrace {
  int rank = 0;
  std::string host;
  std::deque<TraceWork> work;       ///< There may be millions, and a vector needs twice its size to grow.
  std::vector<Exchange> exchanges;  ///< With these and no work, the rank's kernels were not recorded.
  std::map<std::int64_t, Interval> stepMarks;
  std::map<std::int64_t, std::int64_t> kernelNsByDevice;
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
  /// Weft's capture numbers the messages of each pair of ranks. PyTorch numbers all of one rank's.
  bool numbersMessages = false;

  bool has(std::string_view name) const { return std::ranges::find(names, name) != names.end(); }
  const std::string& text(NameId id) const { return names.at(static_cast<std::size_t>(id)); }
};

Trace readTrace(const RunReader& run, const TraceRules& rules);

}  // namespace weft

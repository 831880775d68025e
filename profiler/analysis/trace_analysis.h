#pragma once
#include "storage/run/run_writer.h"

namespace weft {

struct TraceRules {
  /// Kernels whose name matches one of these shell patterns communicate. A leading '!' exempts instead, and
  /// the last match decides.
  std::vector<std::string> communication{"nccl*",  "*ncclKernel*", "*ncclDevKernel*", "rccl*",
                                         "msccl*", "hccl*",        "*deep_ep::*",     "gloo:*"};
};

bool communicates(const std::string& name, const TraceRules& rules);

/// Derives all that a run's spans imply: aligned clocks, steps, matched collectives, idle causes, transfers,
/// the critical path, kernel statistics and stragglers. Call it once, when all spans are in, and then finish
/// the writer. A run that already has steps keeps them and their idle causes.
///
/// What it reads:
/// - Device work: spans of category "kernel", "memcpy" or "memset" on Device tracks. A run with none is
///   judged by its host spans of category "cpu_op".
/// - Communication: work that has a `traffic` or a name that the rules match, and spans of category
///   "communication". Give `communicator`, `sequence`, `bytes` and `peer` where known; without them ranks are
///   matched by order. Host spans of that category alone are taken for a flight recorder's, and only listed.
/// - Launches: host spans with the `correlation` of device work.
/// - Steps: host spans named "ProfilerStep#N", or of category "step" with `step` set.
/// - Data loading: host spans with "DataLoader" in their name, or of category "data".
/// - Clocks: tracks of one host share a clock, so give each file a host of its own unless it names one.
/// - Timelines of operations ("forward-compute", "forward-send", ...): Device spans of category "compute" or
///   "communication" with `step`, `microbatch` and `sequence`, on one host, and each rank's facts "stage" and
///   "replica".
void analyzeTrace(RunWriter& writer, const TraceRules& rules = {});

}  // namespace weft

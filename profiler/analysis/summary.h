#pragma once
#include "profiler/analysis/breakdown.h"
#include "profiler/analysis/findings.h"

namespace weft {

/// Over the whole run. `spanNs` is `computeNs` + `idleNs` + exposed communication.
struct RankSummary {
  int rank = 0;
  std::optional<std::int64_t> spanNs, computeNs, idleNs;
  std::optional<double> commOverlap;
};

/// A figure is empty where the run cannot say.
struct Summary {
  RunInfo info;
  std::int64_t steps = 0;
  std::optional<std::int64_t> firstStep, lastStep;
  std::optional<double> firstLoss, lastLoss;
  // Without warm-up:
  std::optional<std::int64_t> stepNs;  ///< The median.
  std::optional<double> tokensPerS, idleFraction, stragglerSlowdown;
  Breakdown breakdown;
  std::vector<Finding> findings;

  std::vector<RankSummary> perRank;
};

Summary summarize(const RunReader& run);
/// The object that `weft summary --json` prints. Both end with a line break.
std::string toJson(const Summary& summary);
std::string toText(const Summary& summary);

}  // namespace weft

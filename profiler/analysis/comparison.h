#pragma once
#include "profiler/analysis/breakdown.h"

namespace weft {

enum class Verdict : std::uint8_t { Faster, Slower, WithinNoise, TooFewSteps };

struct ComparedRun {
  std::string label;  ///< The run's label, or else its file name.
  RunOrigin origin = RunOrigin::Measured;
  StepRange range;          ///< The steps that were compared.
  std::int64_t stepNs = 0;  ///< The median.
  double tokensPerS = 0, idleFraction = 0;
  Breakdown breakdown;  ///< It leaves out steps that lack records, as does `idleFraction`, unless all do.
  bool idleIsKnown = true;
};

struct SettingChange {
  std::string key, before, after;
};

/// A kernel's time in a mean step of a mean rank, over the whole run.
struct KernelChange {
  std::string name;
  double beforeNs = 0, afterNs = 0;
};

/// Compares the steps that both runs have after warm-up, or else all of each run's, with a warning.
struct Comparison {
  ComparedRun before, after;
  bool sameSteps = false;
  double speedup = 1;  ///< In time per token; above 1, `after` is faster.
  double noise = 0;    ///< Half the 95% interval of `speedup`, as a share of it, from step-to-step variation.
  Verdict verdict = Verdict::TooFewSteps;
  std::optional<double> largestLossDifference;  ///< Relative, over the shared steps.
  std::vector<SettingChange> changes;
  std::vector<KernelChange> kernels;  ///< The ten that changed most.
  std::vector<std::string> warnings;
};

/// `steps` takes the place of the steps after warm-up, in each run that has any of them.
Comparison compareRuns(const RunReader& before, const RunReader& after, std::optional<StepRange> steps = {});
/// One sentence, such as "1.31× as fast (noise ±2.0%)".
std::string headline(const Comparison& comparison);
std::string toJson(const Comparison& comparison);
std::string toText(const Comparison& comparison);

}  // namespace weft

#pragma once
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "profiler/session/session.h"
#include "profiler/session/temporary_folder.h"

namespace weft {

/// Relative bounds. bf16 keeps 8 bits, and layouts round in different places.
inline constexpr double kFp32Tolerance = 1e-4, kBf16Tolerance = 5e-2;

struct VerifyOptions {
  int steps = 5;
  WorkerOptions workers;
  std::vector<std::string> reference;  ///< Overrides for the one rank alone, such as "train.device=cpu".
  /// Optional. Gets each run's session and its layout in words, to show progress or to stop it.
  std::function<void(Session&, const std::string& layout)> watch;
};

/// A job's first few steps under one layout. Its files last as long as a copy of it does.
struct ProbeRun {
  Job job;
  std::vector<double> losses;
  std::filesystem::path runFile, gradients;
  std::shared_ptr<const TemporaryFolder> folder;
};

/// Runs in fp32 unless the job says bf16, and saves no checkpoint. Throws like throwIfUnsuccessful.
ProbeRun runProbe(const JobSource& source, const VerifyOptions& options = {});
/// The same job with the default layout, which has one rank.
JobSource onOneRank(const JobSource& source);

struct Verification {
  double tolerance = 0;
  double lossError = 0, gradientError = 0;  ///< The largest relative differences.
  std::size_t steps = 0, tensors = 0;
  /// The first tensor that differs, then the first step whose loss does; empty if the layouts agree.
  std::vector<std::string> differences;

  bool passed() const { return differences.empty(); }
};

/// Compares every step's loss and every parameter's first gradient. NaN never passes.
Verification compareProbes(const ProbeRun& reference, const ProbeRun& candidate);

/// Whether the job computes the same under its layout as on one rank.
Verification verifyLayout(const JobSource& source, const VerifyOptions& options = {});

}  // namespace weft

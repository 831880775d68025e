#pragma once
#include <map>
#include <string>
#include <vector>

#include "profiler/session/verify.h"
#include "tests/support/programs.h"
#include "tests/support/tiny_job.h"

namespace weft {

/// "a=1 b=2" as overrides.
std::vector<std::string> settings(const std::string& words);

/// Step 0 has all sources, step 1 only text, step 2 no audio and step 3 no pictures.
TinyMix mixWithGaps();

/// Runs a job to its end, however that goes.
SessionStatus train(const JobSource& source, const SessionOptions& options);

/// Compares layouts with one rank, which it runs once for each model.
class LayoutJudge {
public:
  explicit LayoutJudge(VerifyOptions options = {});

  /// Empty if the losses, every first gradient and their norm match one rank's, and the recorded
  /// bytes the plan's.
  std::string faultsOf(const JobSource& source);
  const ProbeRun& reference(const JobSource& source);
  /// The largest relative differences seen so far.
  std::string summary() const;

private:
  VerifyOptions options_;
  std::map<std::string, ProbeRun> references_;
  double lossError_ = 0, gradientError_ = 0;
};

/// Empty if the run's `transfers` are exactly those that its plans imply.
std::string trafficFaults(const ProbeRun& run);

/// The largest of |actual - expected| / |expected|; infinite for a NaN, or for lists of different or no
/// length.
double largestError(const std::vector<double>& actual, const std::vector<double>& expected);
/// The largest relative difference of a tensor between two checkpoints or sets of gradients.
double largestTensorError(const std::filesystem::path& actual, const std::filesystem::path& expected);

}  // namespace weft

#define VERIFY_NO_FAULTS(expression)          \
  do {                                        \
    const std::string faults = (expression);  \
    QVERIFY2(faults.empty(), faults.c_str()); \
  } while (false)

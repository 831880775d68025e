#include "profiler/session/verify.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/checkpoint/compare.h"
#include "storage/run/run_reader.h"

namespace weft {
namespace {

/// Infinite if either is NaN, so that it exceeds every bound and wins every maximum.
double relativeError(double expected, double actual) {
  const double error = actual == expected ? 0 : std::abs((actual - expected) / expected);
  return std::isfinite(expected) && std::isfinite(error) ? error : std::numeric_limits<double>::infinity();
}

void compareGradients(const ProbeRun& reference, const ProbeRun& candidate, Verification& result) {
  const std::vector<TensorDifference> tensors = compareTensors(reference.gradients, candidate.gradients);
  result.tensors = tensors.size();
  for (const TensorDifference& tensor : tensors)
    result.gradientError = std::max(result.gradientError, tensor.relative);
  const auto differs = [&](const TensorDifference& tensor) { return !(tensor.relative <= result.tolerance); };
  if (tensors.empty()) result.differences.emplace_back("No gradients were saved.");
  if (const auto first = std::ranges::find_if(tensors, differs); first != tensors.end())
    result.differences.push_back(
        fmt::format("The first gradient of {} differs by {:.2e}; {} of {} tensors differ.", first->name,
                    first->relative, std::ranges::count_if(tensors, differs), tensors.size()));
}

void compareLosses(const ProbeRun& reference, const ProbeRun& candidate, Verification& result) {
  result.steps = reference.losses.size();
  if (candidate.losses.size() != result.steps)
    throw std::invalid_argument(fmt::format("Cannot compare a run of {} steps with one of {}.",
                                            candidate.losses.size(), result.steps));
  for (std::size_t step = 0; step < result.steps; ++step) {
    const double error = relativeError(reference.losses[step], candidate.losses[step]);
    if (error > result.tolerance && result.lossError <= result.tolerance)
      result.differences.push_back(fmt::format("The loss of step {} is {:.7g} instead of {:.7g}.", step,
                                               candidate.losses[step], reference.losses[step]));
    result.lossError = std::max(result.lossError, error);
  }
}

}  // namespace

ProbeRun runProbe(const JobSource& source, const VerifyOptions& options) {
  if (options.steps < 1) throw std::invalid_argument("Verifying a layout takes at least one step.");
  const JobSource exact =
      source.resolve().train.dtype == Precision::Auto ? source.with({"train.dtype=fp32"}) : source;
  ProbeRun probe{.job = exact.resolve(), .folder = std::make_shared<TemporaryFolder>()};
  probe.runFile = probe.folder->path() / "run.weft";
  probe.gradients = probe.folder->path() / "gradients";

  Session session(exact, {.runFile = probe.runFile,
                          .firstGradients = probe.gradients,
                          .trialSteps = options.steps,
                          .workers = options.workers});
  if (options.watch) options.watch(session, describeLayout(probe.job.layout));
  const SessionStatus status = session.wait();
  throwIfUnsuccessful(status);
  if (status.state != SessionState::Finished)
    throw std::runtime_error(status.activity + ", so nothing was verified.");
  for (const StepRow& step : RunReader(probe.runFile).steps()) probe.losses.push_back(step.loss);
  return probe;
}

JobSource onOneRank(const JobSource& source) {
  const Job job = source.resolve();
  Job single = job;
  single.layout = {};
  return source.with(changesBetween(job, single));
}

Verification compareProbes(const ProbeRun& reference, const ProbeRun& candidate) {
  const bool rough =
      reference.job.train.dtype == Precision::Bf16 || candidate.job.train.dtype == Precision::Bf16;
  Verification result{.tolerance = rough ? kBf16Tolerance : kFp32Tolerance};
  compareGradients(reference, candidate, result);
  compareLosses(reference, candidate, result);
  return result;
}

Verification verifyLayout(const JobSource& source, const VerifyOptions& options) {
  const JobSource reference = onOneRank(source).with(options.reference);
  static_cast<void>(reference.resolve());  // Refuses a mistyped override before anything runs.
  const ProbeRun candidate = runProbe(source, options);
  return compareProbes(runProbe(reference, options), candidate);
}

}  // namespace weft

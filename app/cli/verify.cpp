#include "profiler/session/verify.h"

#include <fmt/format.h>

#include "app/cli/job_arguments.h"
#include "app/cli/job_watcher.h"

namespace weft {
namespace {

class Verify final : public Command {
public:
  Usage usage() override {
    return {"verify",
            "Check that a job's layout computes what one rank does",
            {job_.file(),
             job_.set(),
             {"--steps", &options_.steps, "N",
              fmt::format("How many steps to run; by default {}", options_.steps)},
             {"--reference", &options_.reference, "KEY=VALUE",
              "Change a key for the one rank alone, such as train.device=cpu"},
             job_.worker()},
            fmt::format(
                R"(Trains the first steps twice and compares each loss and each parameter's first gradient.
They must agree within {:g} relative in fp32, or {:g} if train.dtype is bf16. Otherwise the
first tensor that differs is named, and the exit status is 1.

Example:
  weft verify job.toml --set layout.tp=2 --set layout.pp=2)",
                kFp32Tolerance, kBf16Tolerance)};
  }

  void run() override {
    const JobSource source = job_.source();
    const std::string layout = describeLayout(source.resolve().layout);
    JobWatcher watcher;
    options_.workers = job_.workers();
    options_.watch = [&](Session& session, const std::string& name) { watcher.watch(session, name + ": "); };
    const Verification result = verifyLayout(source, options_);
    printTable({{"compared", "largest relative difference", "bound"},
                {fmt::format("losses of {} steps", result.steps), fmt::format("{:.2e}", result.lossError),
                 fmt::format("{:.0e}", result.tolerance)},
                {fmt::format("gradients of {} tensors", result.tensors),
                 fmt::format("{:.2e}", result.gradientError), fmt::format("{:.0e}", result.tolerance)}});
    if (!result.passed())
      throw std::runtime_error(
          fmt::format("{} differs from one rank.\n  {}", layout, fmt::join(result.differences, "\n  ")));
    printResult(layout + " matches one rank.\n");
  }

private:
  JobArguments job_;
  VerifyOptions options_;
};

}  // namespace

std::unique_ptr<Command> verifyCommand() { return std::make_unique<Verify>(); }

}  // namespace weft

#pragma once
#include "app/cli/command.h"
#include "profiler/session/session.h"

namespace weft {

inline Argument setArgument(std::vector<std::string>& overrides) {
  return {"--set", &overrides, "KEY=VALUE", "Override a key of the job file; may be repeated"};
}

/// The arguments that the commands for jobs share.
class JobArguments {
public:
  Argument file() { return {"job", &file_, "JOB", "The job's TOML file", true}; }
  Argument set() { return setArgument(overrides_); }
  Argument worker() {
    return {"--worker", &worker_, "PROGRAM", "Run the ranks with this program instead of weft-worker"};
  }

  JobSource source() const { return loadJobSource(file_, overrides_); }
  WorkerOptions workers() const { return {.program = worker_}; }

private:
  std::string file_, worker_;
  std::vector<std::string> overrides_;
};

}  // namespace weft

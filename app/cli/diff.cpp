#include "app/cli/command.h"
#include "app/cli/terminal.h"
#include "profiler/analysis/comparison.h"

namespace weft {
namespace {

class DiffCommand final : public Command {
public:
  Usage usage() override {
    return {"diff",
            "Say whether one run is faster than another, and what changed",
            {{"before", &before_, "A.weft", "The run to compare against", true},
             {"after", &after_, "B.weft", "The run to judge", true},
             {"--json", &json_, "", "Print one JSON object"}},
            R"(It compares the steps that both runs have after warm-up, against step-to-step noise.

Examples:
  weft diff before.weft after.weft
  weft diff before.weft after.weft --json | jq .speedup)"};
  }

  void run() override {
    const RunReader before(before_), after(after_);
    const Comparison comparison = compareRuns(before, after);
    if (json_)
      printJson(toJson(comparison));
    else
      printResult(toText(comparison));
  }

private:
  std::string before_, after_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> diffCommand() { return std::make_unique<DiffCommand>(); }

}  // namespace weft

#include "profiler/analysis/summary.h"

#include "app/cli/command.h"
#include "app/cli/terminal.h"

namespace weft {
namespace {

class SummaryCommand final : public Command {
public:
  Usage usage() override {
    return {"summary",
            "Say how fast a run was, where its time went, and what to try",
            {{"run", &run_, "RUN.weft", "A run file; its job may still be running", true},
             {"--json", &json_, "", "Print one JSON object"}},
            R"(Examples:
  weft summary run.weft
  weft summary run.weft --json | jq .idle_fraction)"};
  }

  void run() override {
    const Summary summary = summarize(RunReader(run_));
    if (json_)
      printJson(toJson(summary));
    else
      printResult(toText(summary));
  }

private:
  std::string run_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> summaryCommand() { return std::make_unique<SummaryCommand>(); }

}  // namespace weft

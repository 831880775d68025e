#include "views/report/report.h"

#include "app/cli/command.h"
#include "app/cli/terminal.h"
#include "profiler/import/chrome_export.h"

namespace weft {
namespace {

class ReportCommand final : public Command {
public:
  Usage usage() override {
    return {"report",
            "Write a self-contained HTML or SVG report of a run, or a trace for Perfetto",
            {{"run", &run_, "RUN.weft", "A run file; its job may still be running", true},
             {"-o,--output", &output_, "FILE", "The report; its extension chooses the format", true},
             {"--first-step", &options_.firstStep, "N",
              "The timeline's first step; by default it has the last few"},
             {"--last-step", &options_.lastStep, "N", "The timeline's last step"},
             {"--baseline", &baseline_, "RUN.weft", "An earlier run to compare with"},
             {"--dark", &options_.dark, "", "Dark colours for SVG; HTML follows its reader's setting"}},
            R"(Examples:
  weft report run.weft -o report.html
  weft report after.weft --baseline before.weft -o change.html
  weft report run.weft --first-step 10 --last-step 11 -o timeline.svg
  weft report run.weft -o run.trace.json.gz)"};
  }

  void run() override {
    options_.baseline = baseline_;
    if (!namesChromeTrace(output_))
      writeReport(run_, output_, options_);
    else if (options_.firstStep || options_.lastStep || !baseline_.empty())
      throw std::invalid_argument(
          "A trace holds the whole of one run. Leave out the steps and the baseline.");
    else
      exportChromeTrace(run_, output_);
    printNote("Wrote " + output_);
  }

private:
  std::string run_, output_, baseline_;
  ReportOptions options_;
};

}  // namespace

std::unique_ptr<Command> reportCommand() { return std::make_unique<ReportCommand>(); }

}  // namespace weft

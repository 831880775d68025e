#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "app/cli/command.h"
#include "app/cli/terminal.h"
#include "profiler/session/launcher.h"
#include "views/report/report_request.h"

namespace weft {
namespace {

/// Becomes weft-gui, which has Qt to paint with.
[[noreturn]] void handOver(const ReportRequest& request) {
  std::vector<std::string> words = wordsOf(request);
  words.insert(words.begin(), {programBesideThisOne("weft-gui").string(), std::string(kPaintReportFlag)});
  ::execv(words.front().c_str(), argumentVector(words).data());
  throw std::runtime_error(fmt::format(
      "PDF and PNG are painted by {}, which cannot start: {}. Builds with -DWEFT_GUI=OFF leave it "
      "out; .html and .svg do not need it.",
      words.front(), std::strerror(errno)));
}

class ReportCommand final : public Command {
public:
  Usage usage() override {
    return {"report",
            "Write a report of a run as HTML, PDF, SVG, PNG, CSV or JSON, or a trace for Perfetto",
            {{"run", &run_, "RUN.weft", "A run file; its job may still be running", true},
             {"-o,--output", &output_, "FILE", "The report; its extension chooses the format", true},
             {"--steps", &steps_, "RANGE", "Only these steps: 12, 10-20 or 10-"},
             {"--first-step", &firstStep_, "N", "The same as --steps N-"},
             {"--last-step", &lastStep_, "N", "The same as --steps 0-N"},
             {"--ranks", &ranks_, "LIST", "Only these ranks: 3, 0-7 or 0-7,64"},
             {"--baseline", &baseline_, "RUN.weft", "An earlier run, for a report of before and after"},
             {"--no-hosts", &options_.hideHosts, "", "Leave out host names and addresses"},
             {"--no-samples", &options_.hideSamples, "",
              "Leave out all that can name or quote a sample: logs, notes, the job's text and paths"},
             {"--table", &options_.table, "NAME", "What a CSV file holds"},
             {"--dark", &options_.dark, "", "Dark colours; HTML follows its reader's setting"}},
            fmt::format(R"(Tables: {}.

Examples:
  weft report run.weft -o report.html
  weft report after.weft --baseline before.weft -o change.pdf
  weft report run.weft --steps 10-11 --ranks 0-7 --no-hosts --no-samples -o public.html
  weft report run.weft --table kernels -o kernels.csv
  weft report run.weft -o run.trace.json.gz)",
                        fmt::join(csvTableNames(), ", "))};
  }

  void run() override {
    options_.steps = parseSteps(steps_);
    if (firstStep_ || lastStep_) {
      if (options_.steps)
        throw std::invalid_argument("Give --steps, or --first-step and --last-step, but not both.");
      options_.steps =
          StepRange{std::max<std::int64_t>(firstStep_.value_or(0), 0), lastStep_.value_or(StepRange{}.last)};
    }
    options_.ranks = parseRanks(ranks_);
    options_.baseline = baseline_;
    const ReportRequest request{run_, output_, options_};
    checkRequest(request);
    if (needsPainter(reportFormatOf(output_))) handOver(request);
    writeReport(run_, output_, options_);
    printNote("Wrote " + output_);
  }

private:
  std::string run_, output_, baseline_, steps_, ranks_;
  std::optional<std::int64_t> firstStep_, lastStep_;
  ReportOptions options_;
};

}  // namespace

std::unique_ptr<Command> reportCommand() { return std::make_unique<ReportCommand>(); }

}  // namespace weft

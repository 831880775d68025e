#pragma once
#include "profiler/analysis/comparison.h"
#include "profiler/analysis/summary.h"
#include "storage/run/notes.h"
#include "views/report/redaction.h"
#include "views/report/report.h"
#include "views/scene/differences.h"
#include "views/scene/run_outline.h"

namespace weft {

/// The chosen part of a run, less what is to be left out: all that any format may draw on.
struct ReportSource {
  const RunReader& run;
  const RunReader* baseline = nullptr;
  ReportOptions options;           ///< Its steps and ranks are narrowed to those that the run has.
  std::string name, baselineName;  ///< Of the files.
  std::shared_ptr<const RunOutline> outline;
  std::vector<int> ranks;          ///< Those chosen, or else all.
  std::optional<StepRange> steps;  ///< Those chosen, or else those after warm-up; none if none finished.
  Range whole, focus;              ///< On the timeline's axis: all that it holds, and what it shows first.
  Summary summary;                 ///< Its `info` is the one that is fit to show.
  std::optional<Comparison> comparison;
  std::vector<Difference> differences;
  std::vector<LogRow> problems;  ///< The latest warnings and errors.
  std::vector<Note> notes;

  /// Of a rank's host and stage, as far as they are known: "node-3, stage 1".
  std::string placeText(int rank) const;
};

/// The options with only the steps and ranks that the run has. Throws std::invalid_argument if it has none of
/// them.
ReportOptions narrowedTo(const RunOutline& outline, ReportOptions options);

/// Calls `use`, during which a live run does not seem to change.
void readForReport(const std::filesystem::path& runFile, const ReportOptions& options,
                   const std::function<void(const ReportSource&)>& use);

}  // namespace weft

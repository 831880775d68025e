#include "views/report/report_content.h"

#include <fmt/core.h>

#include <algorithm>

#include "views/scene/balance_chart.h"
#include "views/scene/breakdown_chart.h"
#include "views/scene/comparison_chart.h"
#include "views/scene/curves_chart.h"
#include "views/scene/figures.h"
#include "views/scene/timeline_chart.h"
#include "views/scene/traffic_chart.h"

namespace weft {
namespace {

constexpr std::size_t kMostMatrices = 6, kMostProblems = 30;
constexpr float kHalfWidth = kReportWidth / 2 - 8;

Range windowFor(const RunReader& run, const RunOutline& outline, const ReportOptions& options) {
  if (!options.firstStep && !options.lastStep) return outline.domain().latest;
  const StepRange wanted{options.firstStep.value_or(0), options.lastStep.value_or(StepRange{}.last)};
  if (const std::optional<Range> window = outline.windowOf(wanted)) return *window;
  throw std::invalid_argument(fmt::format(
      "{} has none of the steps asked for. {}", run.path().string(),
      outline.steps.empty()
          ? "It finished no step, so leave the range out."
          : "Choose from " + stepsText({outline.steps.front().step, outline.steps.back().step}) + "."));
}

Scene keep(ReportContent& content, ChartPtr chart, float width = kReportWidth) {
  return content.charts.emplace_back(std::move(chart))->drawAtWidth(width);
}

Scene timelineScene(ReportContent& content, const RunReader& run,
                    const std::shared_ptr<const RunOutline>& outline, Range window) {
  const ChartPtr& chart =
      content.charts.emplace_back(timelineChart(run, outline, {{kReportWidth, 0}, window}));
  return chart->draw({{kReportWidth, chart->naturalHeight(kReportWidth)}, window});
}

void addStepSections(ReportContent& content, const RunReader& run, StepRange steps) {
  const bool foreign = isForeign(content.summary.info);
  if (!foreign)
    content.sections.push_back(
        {"Balance",
         "Each rank's share of the samples. The ratios are the busiest rank's cost over "
         "the mean; 1.00× is even.",
         {keep(content, balanceChart(run, {steps}))}});
  const PlacedTrafficPtr traffic = placedTrafficOf(run, {steps});
  if (foreign && traffic->traffic.kinds.empty()) return;
  std::vector<std::string> kinds;
  for (const TrafficMatrix& matrix : traffic->traffic.kinds)
    if (!matrix.cells.empty()) kinds.push_back(matrix.kind);
  kinds.resize(std::clamp<std::size_t>(kinds.size(), 1, kMostMatrices));
  ReportSection section{"Traffic", foreign ? "Bytes from rank to rank."
                                           : "Bytes from rank to rank. Resharding takes encoder outputs to "
                                             "the LLM, and their gradients back."};
  for (const std::string& kind : kinds)
    section.scenes.push_back(keep(content, trafficChart(traffic, {kind}), kHalfWidth));
  content.sections.push_back(std::move(section));
}

std::vector<LogRow> problemsOf(const RunReader& run) {
  std::vector<LogRow> rows = run.logs();
  std::erase_if(rows, [](const LogRow& row) { return row.level == "info"; });
  if (rows.size() > kMostProblems) rows.erase(rows.begin(), rows.end() - kMostProblems);
  return rows;
}

}  // namespace

ReportContent reportContentOf(const RunReader& run, const ReportOptions& options) {
  const std::shared_ptr<const RunOutline> outline = outlineOf(run);
  const Range window = windowFor(run, *outline, options);
  const RunInfo& info = outline->info;
  ReportContent content{.title = shortName(run.path().filename().string()),
                        .summary = summarize(run),
                        .problems = problemsOf(run)};
  content.subtitle = fmt::format("{}{}, {}", info.label.empty() ? "" : shortName(info.label) + "  ·  ",
                                 toString(info.origin), toString(info.state));
  if (!outline->steps.empty())
    content.subtitle += ", " + stepsText({outline->steps.front().step, outline->steps.back().step});

  if (!options.baseline.empty())
    content.sections.push_back(
        {"Before and after",
         "A mean step of each run, on one scale of time.",
         {keep(content, comparisonChart({compareRuns(RunReader(options.baseline), run)}))}});
  content.sections.push_back({"Where the step goes",
                              "Solid is work and striped is idle. Warm-up steps are left out.",
                              {keep(content, breakdownChart(content.summary.breakdown))}});
  content.sections.push_back(
      {"Timeline",
       outline->tracedRows > 0
           ? "Each rank's idle time by cause, then its streams, then its host threads where there is room."
           : "Numbers are microbatches. Stripes are bubbles, coloured by cause.",
       {timelineScene(content, run, outline, window)}});
  if (const std::optional<StepRange> steps = outline->stepsIn(window)) addStepSections(content, run, *steps);
  if (isForeign(info) && outline->steps.size() < 2) return content;
  std::vector<RunCurves> curves = ancestorCurvesOf(run);
  curves.push_back(titledCurvesOf(run));
  content.sections.push_back({isForeign(info) ? "Steps" : "Loss and throughput",
                              "",
                              {keep(content, curvesChart(std::move(curves)))}});
  return content;
}

}  // namespace weft

#pragma once
#include <string>
#include <vector>

#include "profiler/analysis/summary.h"
#include "views/report/report.h"
#include "views/scene/chart.h"

namespace weft {

inline constexpr float kReportWidth = 1120;

struct ReportSection {
  std::string heading, explanation;
  std::vector<Scene> scenes;  ///< Each is kReportWidth wide, or about half of it.
};

/// All that a report says, in any format. Its size has a bound that no run passes.
struct ReportContent {
  std::string title, subtitle;
  Summary summary;
  std::vector<ReportSection> sections;
  std::vector<LogRow> problems;  ///< The latest warnings and errors.
  std::vector<ChartPtr> charts;  ///< Keeps the scenes' tooltips valid.
};

ReportContent reportContentOf(const RunReader& run, const ReportOptions& options);

std::string htmlReport(const ReportContent& content);
std::string svgReport(const ReportContent& content, Theme theme);

}  // namespace weft

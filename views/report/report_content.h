#pragma once
#include "views/report/report_source.h"
#include "views/scene/figures.h"

namespace weft {

inline constexpr float kReportWidth = 1120, kSceneGap = 8;

/// A row is a name and then figures.
struct ReportTable {
  std::string heading, remark;
  std::vector<std::string> columns;
  std::vector<std::vector<std::string>> rows;
};

struct ReportSection {
  std::string id, heading, explanation;
  std::vector<Scene> scenes;  ///< Each is kReportWidth wide, or two fit side by side.
  std::vector<ReportTable> tables;
  std::vector<std::string> lines;
};

/// All that a report shows, in any format. Its size has a bound that no run passes.
struct ReportContent {
  std::string title, subtitle;
  std::string verdict;  ///< Of a comparison.
  std::string failure;  ///< Why the run failed, if it did.
  std::vector<Figure> figures;
  std::vector<std::string> warnings;
  std::vector<Finding> findings;
  std::string findingsRemark;
  std::vector<ReportSection> sections;
  std::vector<std::pair<std::string, std::string>> settings, versions;
  std::vector<ChartPtr> charts;  ///< Keeps the scenes' tooltips valid.
};

ReportContent reportContentOf(const ReportSource& source);

/// The ranks, kernels, collectives, critical path and efficiency, as far as the run has them.
std::vector<ReportTable> statisticsOf(const ReportSource& source);

/// " --set layout.pp=2", quoted for a shell where it has to be.
std::string setArguments(const std::vector<std::string>& changes);

}  // namespace weft

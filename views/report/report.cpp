#include "views/report/report.h"

#include <fmt/core.h>

#include <cerrno>
#include <fstream>

#include "profiler/import/chrome_export.h"
#include "profiler/import/pending_file.h"
#include "views/report/data_report.h"
#include "views/report/html_report.h"
#include "views/report/report_content.h"
#include "views/report/report_request.h"
#include "views/report/sheets.h"
#include "views/report/svg.h"

namespace weft {
namespace {

void writeText(const std::filesystem::path& output, const std::function<void(std::ostream&)>& write) {
  PendingFile draft(output, PendingFile::IfExists::Replace);
  std::ofstream file(draft.path(), std::ios::binary);
  write(file);
  file.close();
  if (!file)
    throw std::runtime_error(fmt::format("Cannot write {}: {}. Choose another place.", output.string(),
                                         std::generic_category().message(errno)));
  draft.publish();
}

/// Pictures are made before their file is begun, so that Ctrl-C during the long part leaves nothing behind.
void writeAs(ReportFormat format, const ReportSource& source, const SheetPainter& painter,
             const std::filesystem::path& output) {
  if (format == ReportFormat::Csv)
    return writeText(output, [&](std::ostream& out) { writeCsv(source, out); });
  if (format == ReportFormat::Json)
    return writeText(output, [&](std::ostream& out) { writeJson(source, out); });
  const ReportContent content = reportContentOf(source);
  const Theme theme = source.options.dark ? Theme::Dark : Theme::Light;
  if (needsPainter(format)) {
    PendingFile draft(output, PendingFile::IfExists::Replace);
    painter(format == ReportFormat::Pdf ? pagesOf(content) : std::vector{posterOf(content)}, content.title,
            theme, draft.path());
    return draft.publish();
  }
  const std::string text =
      format == ReportFormat::Html ? htmlReport(source, content) : svgDocument(posterOf(content), theme);
  writeText(output, [&](std::ostream& out) { out << text; });
}

}  // namespace

ReportFormat reportFormatOf(const std::filesystem::path& output) {
  if (namesChromeTrace(output)) return ReportFormat::Trace;
  const std::string extension = lowerCase(output.extension().string());
  if (extension == ".htm") return ReportFormat::Html;
  for (std::size_t index = 0; index < kReportExtensions.size(); ++index)
    if (extension == kReportExtensions.at(index)) return static_cast<ReportFormat>(index);
  throw std::invalid_argument(
      fmt::format("{} names no report format. End the name in .html, .pdf, .svg, .png, .csv or .json, or in "
                  ".trace.json.gz for Perfetto.",
                  output.string()));
}

void writeReport(const std::filesystem::path& runFile, const std::filesystem::path& output,
                 const ReportOptions& options, const SheetPainter& painter) {
  checkRequest({runFile, output, options});
  const ReportFormat format = reportFormatOf(output);
  if (format == ReportFormat::Trace) return exportChromeTrace(runFile, output);
  if (needsPainter(format) && !painter)
    throw std::invalid_argument("PDF and PNG need a painter. Pass paintReportFile, of Weft::qt.");
  readForReport(runFile, options,
                [&](const ReportSource& source) { writeAs(format, source, painter, output); });
}

}  // namespace weft

#include "views/report/report.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <fstream>

#include "views/report/report_content.h"

namespace weft {
namespace {

std::string extensionOf(const std::filesystem::path& file) {
  std::string extension = file.extension().string();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  return extension;
}

void replaceFile(const std::filesystem::path& file, const std::string& text) {
  const std::filesystem::path draft = file.parent_path() / fmt::format(".weft-report-{}", gettid());
  std::ofstream stream(draft, std::ios::binary);
  stream << text;
  stream.close();
  std::error_code error(stream ? 0 : errno, std::generic_category());
  if (stream) rename(draft, file, error);
  if (stream && !error) return;
  std::error_code ignored;
  remove(draft, ignored);
  throw std::runtime_error(
      fmt::format("Cannot write {}: {}. Choose another place.", file.string(), error.message()));
}

}  // namespace

void checkReportName(const std::filesystem::path& output) {
  const std::string extension = extensionOf(output);
  if (extension != ".html" && extension != ".htm" && extension != ".svg")
    throw std::invalid_argument(
        fmt::format("{} names no report format. End the name in .html or .svg.", output.string()));
}

void writeReport(const std::filesystem::path& runFile, const std::filesystem::path& output,
                 const ReportOptions& options) {
  checkReportName(output);
  std::error_code absent;
  if (output.has_parent_path() && !is_directory(output.parent_path(), absent))
    throw std::invalid_argument(fmt::format("Cannot write {}: there is no folder {}. Create it first.",
                                            output.string(), output.parent_path().string()));
  if (equivalent(output, runFile, absent) || equivalent(output, options.baseline, absent))
    throw std::invalid_argument(
        fmt::format("{} is the run itself. Give the report another name.", output.string()));

  const RunReader run(runFile);
  ReportContent content;
  run.snapshot([&] { content = reportContentOf(run, options); });
  replaceFile(output, extensionOf(output) == ".svg"
                          ? svgReport(content, options.dark ? Theme::Dark : Theme::Light)
                          : htmlReport(content));
}

}  // namespace weft

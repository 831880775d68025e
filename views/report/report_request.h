#pragma once
#include <array>
#include <span>
#include <string_view>

#include "views/report/report.h"

namespace weft {

/// By ReportFormat.
inline constexpr std::array kReportExtensions{".html", ".pdf",  ".svg",          ".png",
                                              ".csv",  ".json", ".trace.json.gz"};

inline bool needsPainter(ReportFormat format) {
  return format == ReportFormat::Pdf || format == ReportFormat::Png;
}

/// A report as someone asked for it.
struct ReportRequest {
  std::filesystem::path run, output;
  ReportOptions options;
};

/// Throws std::invalid_argument for what is wrong with a request whatever its run holds.
void checkRequest(const ReportRequest& request);

/// "12", "10-20", "10-" or "-20"; nothing for a blank. Throws std::invalid_argument.
std::optional<StepRange> parseSteps(std::string_view text);
/// "0-7,64", in any order; none for a blank. Throws std::invalid_argument.
std::vector<int> parseRanks(std::string_view text);
/// What those read.
std::string stepsArgument(std::optional<StepRange> steps);
std::string ranksArgument(const std::vector<int>& ranks);

/// How `weft` hands a request to `weft-gui`: this flag, and then the request as words.
inline constexpr std::string_view kPaintReportFlag = "--paint-report";
std::vector<std::string> wordsOf(const ReportRequest& request);
ReportRequest requestOfWords(std::span<const std::string> words);

}  // namespace weft

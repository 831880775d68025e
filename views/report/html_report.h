#pragma once
#include "views/report/report_content.h"

namespace weft {

inline constexpr std::size_t kLargestHtmlReport = 10'000'000;

/// One page that needs nothing else, and is smaller than kLargestHtmlReport bytes.
std::string htmlReport(const ReportSource& source, const ReportContent& content);

}  // namespace weft

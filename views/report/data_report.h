#pragma once
#include <iosfwd>

#include "views/report/report_source.h"

namespace weft {

/// One table, as RFC 4180 says, in which no spreadsheet finds a formula.
void writeCsv(const ReportSource& source, std::ostream& out);

/// One object: what was chosen, the summary, any comparison, and the tables that grow with steps or ranks.
void writeJson(const ReportSource& source, std::ostream& out);

}  // namespace weft

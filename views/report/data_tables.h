#pragma once
#include "views/report/report_source.h"

namespace weft {

/// Takes a table's column names once, and then its rows.
struct TableSink {
  std::function<void(const std::vector<std::string>&)> columns;
  std::function<void(const std::vector<SqlValue>&)> row;
};

/// Streams one of csvTableNames() for the chosen steps and ranks. With no choice, it has all, warm-up too.
void streamTable(const ReportSource& source, const std::string& name, const TableSink& sink);

}  // namespace weft

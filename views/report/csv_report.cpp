#include <fmt/format.h>

#include <cmath>
#include <ostream>

#include "views/report/data_report.h"
#include "views/report/data_tables.h"
#include "views/scene/text.h"

namespace weft {
namespace {

bool startsFormula(std::string_view text) {
  for (const std::string_view sign : {"=", "+", "-", "@", "＝", "＋", "－", "＠"})
    if (text.starts_with(sign)) return true;
  return false;
}

/// A spreadsheet set to another separator also starts a cell after a semicolon, a tab or a line break.
std::string textCell(std::string_view raw) {
  const std::string text = printable(raw);
  std::string cell = "\"";
  bool mayStartCell = true;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (mayStartCell && startsFormula(std::string_view(text).substr(at))) cell += '\'';
    cell.append(c == '"' ? 2 : 1, c);
    mayStartCell = c == ';' || c == '\t' || c == '\n' || (mayStartCell && (c == ' ' || c == '"'));
  }
  return cell + '"';
}

std::string cellOf(const SqlValue& value) {
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return std::to_string(*whole);
  if (const auto* real = std::get_if<double>(&value))
    return std::isfinite(*real) ? fmt::format("{}", *real) : "";
  if (const auto* text = std::get_if<std::string>(&value)) return textCell(*text);
  return "";
}

}  // namespace

void writeCsv(const ReportSource& source, std::ostream& out) {
  const std::string& chosen = source.options.table;
  streamTable(
      source, chosen.empty() ? (source.comparison ? "differences" : "rank_steps") : chosen,
      {[&](const std::vector<std::string>& names) { out << fmt::format("{}\r\n", fmt::join(names, ",")); },
       [&](const std::vector<SqlValue>& row) {
         for (const SqlValue& value : row) out << cellOf(value) << (&value == &row.back() ? "\r\n" : ",");
       }});
}

}  // namespace weft

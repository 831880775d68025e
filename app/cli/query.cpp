#include <fmt/format.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <set>

#include "app/cli/command.h"
#include "app/cli/terminal.h"
#include "storage/run/run_reader.h"

namespace weft {
namespace {

using Words = std::vector<std::string>;
using Row = std::vector<SqlValue>;

/// Rows that are aligned together on a terminal, so that memory does not grow with the result.
constexpr std::size_t kRowsAligned = 10000;

std::string textOf(const SqlValue& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return fmt::to_string(*integer);
  if (const auto* real = std::get_if<double>(&value)) return fmt::to_string(*real);
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  const auto* blob = std::get_if<SqlBlob>(&value);
  if (blob == nullptr) return "NULL";
  std::string hex;
  for (const char byte : blob->bytes) hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return hex;
}

std::string jsonOf(const SqlValue& value) {
  nlohmann::json json;
  if (const auto* integer = std::get_if<std::int64_t>(&value))
    json = *integer;
  else if (const auto* real = std::get_if<double>(&value))
    json = *real;
  else if (!std::holds_alternative<std::monostate>(value))
    json = textOf(value);
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Words cellsOf(const Row& row) {
  Words cells;
  cells.reserve(row.size());
  for (const SqlValue& value : row) cells.push_back(textOf(value));
  return cells;
}

/// JSON readers keep only one of two equal keys, so a repeated column becomes "name:2".
Words jsonKeysOf(const Words& columns) {
  Words keys;
  std::set<std::string> taken;
  for (const std::string& column : columns) {
    std::string key = column;
    for (int copy = 2; !taken.insert(key).second; ++copy) key = fmt::format("{}:{}", column, copy);
    keys.push_back(jsonOf(key));
  }
  return keys;
}

void printAsJson(const RunReader& run, const std::string& sql) {
  Words keys;
  run.streamQuery(sql, [&](const Words& columns, const Row& row) {
    std::string line = keys.empty() ? "[\n  {" : ",\n  {";
    if (keys.empty()) keys = jsonKeysOf(columns);
    for (std::size_t at = 0; at < row.size(); ++at)
      line += fmt::format("{}{}: {}", at == 0 ? "" : ", ", keys[at], jsonOf(row[at]));
    printJson(line + '}');
    return true;
  });
  printJson(keys.empty() ? "[]\n" : "\n]\n");
}

void printTabSeparated(const std::vector<Words>& rows) {
  for (Words cells : rows) {
    for (std::string& cell : cells) cell = escapeToOneLine(cell);
    printResult(fmt::format("{}\n", fmt::join(cells, "\t")));
  }
}

void printAsText(const RunReader& run, const std::string& sql) {
  const auto print = ::isatty(STDOUT_FILENO) != 0 ? printTable : printTabSeparated;
  std::vector<Words> rows;
  bool anyRow = false;
  const SqlResult result = run.streamQuery(sql, [&](const Words& columns, const Row& row) {
    if (!anyRow) rows.push_back(columns);
    anyRow = true;
    rows.push_back(cellsOf(row));
    if (rows.size() == kRowsAligned) {
      print(rows);
      rows.clear();
    }
    return true;
  });
  if (!anyRow) rows.push_back(result.columns);
  print(rows);
}

class Query final : public Command {
public:
  Usage usage() override {
    return {"query",
            "Run read-only SQL on a run file",
            {{"run", &run_, "RUN.weft", "A run file; its job may still be running", true},
             {"sql", &sql_, "SQL", "One SQLite statement", true},
             {"--json", &json_, "", "Print a JSON list with one object for each row"}},
            R"sql(Prints aligned columns on a terminal, and tab-separated ones elsewhere. The main views:
  steps      step, start_ns, end_ns, loss, grad_norm, tokens
  spans      rank, track, name, category, start_ns, dur_ns, step, microbatch
  idle       step, rank, start_ns, dur_ns, cause
  loads      step, rank, microbatch, part, samples, tokens, cost
  transfers  step, kind, src_rank, dst_rank, bytes

Examples:
  weft query run.weft "SELECT step, loss FROM steps" --json
  weft query run.weft "SELECT cause, sum(dur_ns) / 1e6 AS ms FROM idle GROUP BY cause"
  weft query run.weft "SELECT name FROM sqlite_schema WHERE type = 'view'")sql"};
  }

  void run() override { (json_ ? printAsJson : printAsText)(RunReader(run_), sql_); }

private:
  std::string run_, sql_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> queryCommand() { return std::make_unique<Query>(); }

}  // namespace weft

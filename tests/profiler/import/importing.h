#pragma once
#include <fmt/format.h>

#include <QString>

#include "profiler/import/import.h"
#include "storage/run/run_reader.h"
#include "tests/synthetic/scratch.h"

namespace weft {

inline std::string sample(std::string_view name) {
  return bytesOf(std::filesystem::path(WEFT_SOURCE_DIR) / "tests/profiler/import/samples" / name);
}

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

/// The result of `sql`, with '|' between cells and "; " between rows.
inline QString rowsOf(const std::filesystem::path& run, std::string_view sql) {
  std::vector<std::string> lines;
  for (const std::vector<SqlValue>& row : RunReader(run).query(sql).rows) {
    std::vector<std::string> cells;
    for (const SqlValue& value : row)
      cells.push_back(std::visit(
          []<class Cell>(const Cell& cell) {
            if constexpr (fmt::is_formattable<Cell>::value && !std::is_same_v<Cell, std::monostate>)
              return fmt::format("{}", cell);
            return std::string();
          },
          value));
    lines.push_back(fmt::format("{}", fmt::join(cells, "|")));
  }
  return QString::fromStdString(fmt::format("{}", fmt::join(lines, "; ")));
}

/// A folder of traces, and the run that importing it gives.
class Importing {
public:
  using Files = std::vector<std::pair<std::string, std::string>>;

  explicit Importing(const Files& files) {
    std::filesystem::create_directory(folder());
    for (const auto& [name, bytes] : files) std::ofstream(folder() / name, std::ios::binary) << bytes;
  }
  explicit Importing(const std::string& bytes) : Importing(Files{{"trace", bytes}}) {}

  std::filesystem::path folder() const { return scratch_ / "traces"; }
  std::filesystem::path runFile() const { return scratch_ / "run.weft"; }
  bool leftNothing() const { return scratch_.fileCount() == 1; }

  /// Throws std::logic_error if any event is not accounted for.
  ImportedFile run(const ImportOptions& options = {}) {
    report_ = importTraces({folder()}, runFile(), options);
    const ImportedFile total = report_.total();
    if (total.read != total.stored + total.rejectedCount())
      throw std::logic_error("The counts do not add up.");
    return total;
  }
  std::string refusal() {
    return refusalOf([&] { run(); });
  }
  std::string warnings() const { return fmt::format("{}", fmt::join(report_.warnings, "\n")); }
  QString rows(std::string_view sql) const { return rowsOf(runFile(), sql); }

private:
  Scratch scratch_;
  ImportReport report_;
};

}  // namespace weft

#pragma once
#include <cstdint>
#include <filesystem>
#include <optional>

namespace weft {

struct ReportOptions {
  /// The steps on the timeline. By default, the last few.
  std::optional<std::int64_t> firstStep, lastStep;
  /// A run to compare with, shown as "before". Empty for none.
  std::filesystem::path baseline;
  /// HTML follows the reader's own setting, so this affects only SVG.
  bool dark = false;
};

/// Throws std::invalid_argument, naming the formats, unless `output` ends in .html or .svg.
void checkReportName(const std::filesystem::path& output);

/// Writes one self-contained file, whole or not at all, in the format that the extension of `output` names.
/// Throws std::invalid_argument for a bad run file, range or name, and std::runtime_error if writing fails.
void writeReport(const std::filesystem::path& runFile, const std::filesystem::path& output,
                 const ReportOptions& options = {});

}  // namespace weft

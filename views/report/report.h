#pragma once
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "storage/run/run_types.h"
#include "views/scene/theme.h"

namespace weft {

struct Sheet;

/// `Trace` is the Chrome trace JSON that Perfetto opens.
enum class ReportFormat : std::uint8_t { Html, Pdf, Svg, Png, Csv, Json, Trace };

struct ReportOptions {
  /// By default, figures are of the steps after warm-up, and the timeline opens on a typical one.
  std::optional<StepRange> steps;
  std::vector<int> ranks;          ///< Empty for all.
  std::filesystem::path baseline;  ///< A run to compare with, shown as "before". Empty for none.
  bool hideHosts = false, hideSamples = false;
  bool dark = false;  ///< HTML follows its reader's setting instead.
  std::string table;  ///< What a CSV file holds: one of csvTableNames(), or empty for the default.
};

std::vector<std::string> csvTableNames();

/// By the extension, in any case. Throws std::invalid_argument, naming the formats.
ReportFormat reportFormatOf(const std::filesystem::path& output);

/// Writes sheets as a PDF or PNG file, which takes a toolkit: see paintReportFile in views/qt.
using SheetPainter = std::function<void(const std::vector<Sheet>&, const std::string& title, Theme,
                                        const std::filesystem::path&)>;

/// Writes one self-contained file, whole or not at all, in the format that the extension of `output` names.
/// Throws std::invalid_argument for a bad run file, option or name, and std::runtime_error if writing fails.
void writeReport(const std::filesystem::path& runFile, const std::filesystem::path& output,
                 const ReportOptions& options = {}, const SheetPainter& painter = {});

}  // namespace weft

#pragma once
#include <filesystem>

namespace weft {

/// Whether the name ends in .trace.json or .trace.json.gz, in any case.
bool namesChromeTrace(const std::filesystem::path& output);

/// Writes a run as Chrome trace JSON, which Perfetto opens and importTraces() reads back. A name that ends in
/// .gz is compressed. The file appears whole or not at all, and memory does not grow with the run. Throws
/// std::invalid_argument for a bad run file or name, and std::runtime_error if writing fails.
void exportChromeTrace(const std::filesystem::path& runFile, const std::filesystem::path& output);

}  // namespace weft

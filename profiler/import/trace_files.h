#pragma once
#include <cstdint>
#include <filesystem>
#include <vector>

namespace weft {

struct TraceFile {
  std::filesystem::path path;
  std::int64_t bytes = 0;  ///< 0 for a pipe.
  bool named = false;      ///< By the user, and not found in a folder.
};

/// The files of `paths`, each once. A folder gives those in and below it that are not hidden, with "rank2"
/// before "rank10". Throws std::invalid_argument for a path that cannot be read.
std::vector<TraceFile> listTraceFiles(const std::vector<std::filesystem::path>& paths);

}  // namespace weft

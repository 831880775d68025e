#pragma once
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace weft::capture {

/// libweft_capture.so, in the `lib` folder beside the running program's, or else where
/// $WEFT_CAPTURE_LIBRARY says. Throws std::runtime_error.
std::filesystem::path libraryPath();

/// The environment in which CUDA, NVTX and NCCL load the capture library, and it records into a folder.
struct Injection {
  std::map<std::string, std::string> variables;
  std::vector<std::string> warnings;  ///< For each hook that another tool has taken, and keeps.
};
Injection injectionInto(const std::filesystem::path& folder);

}  // namespace weft::capture

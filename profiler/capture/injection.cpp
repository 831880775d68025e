#include "profiler/capture/injection.h"

#include <fmt/core.h>

#include <array>
#include <stdexcept>

#include "profiler/capture/capture_settings.h"

namespace weft::capture {
namespace {

constexpr std::string_view kLibraryName = "libweft_capture.so";
constexpr std::array<std::pair<const char*, const char*>, 3> kHooks{
    {{"CUDA_INJECTION64_PATH", "kernels, copies and CUDA calls"},
     {"NVTX_INJECTION64_PATH", "NVTX ranges"},
     {"NCCL_PROFILER_PLUGIN", "NCCL operations"}}};

}  // namespace

std::filesystem::path libraryPath() {
  auto path =
      std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib" / kLibraryName;
  if (const std::string chosen = environmentText(kLibraryVariable); !exists(path) && !chosen.empty())
    path = std::filesystem::absolute(chosen);
  if (!exists(path))
    throw std::runtime_error(
        fmt::format("The capture library {} is missing. Build Weft again, or set {} to its path.",
                    path.string(), kLibraryVariable));
  return path;
}

Injection injectionInto(const std::filesystem::path& folder) {
  const std::string library = libraryPath();
  Injection injection{{{kFolderVariable, absolute(folder)}, {kLibraryVariable, library}}};
  for (const auto& [variable, events] : kHooks) {
    const std::string taken = environmentText(variable);
    if (taken.empty() || taken.ends_with(kLibraryName))
      injection.variables[variable] = library;
    else
      injection.warnings.push_back(
          fmt::format("{} is already set to '{}', so {} are not recorded. Unset it to record them.", variable,
                      taken, events));
  }
  return injection;
}

}  // namespace weft::capture

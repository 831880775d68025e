#ifdef WEFT_WITH_CUPTI
#include "profiler/inject/cupti_api.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <stdexcept>
#include <vector>

#include "profiler/capture/capture_settings.h"

namespace weft::capture {
namespace {
namespace fs = std::filesystem;

/// Records keep their layout within a major version.
constexpr std::uint32_t kMajor = CUPTI_API_VERSION / 10000;

/// The path of a library in this process whose name starts with `prefix`; empty if there is none.
fs::path loadedLibrary(std::string_view prefix) {
  struct Search {
    std::string_view prefix;
    fs::path found;
  } search{prefix};
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* data) {
        auto& wanted = *static_cast<Search*>(data);
        if (!fs::path(library->dlpi_name).filename().native().starts_with(wanted.prefix)) return 0;
        wanted.found = library->dlpi_name;
        return 1;
      },
      &search);
  return search.found;
}

std::vector<fs::path> candidates() {
  if (fs::path loaded = loadedLibrary("libcupti.so"); !loaded.empty()) return {loaded};
  if (fs::path chosen = environmentText(kCuptiVariable); !chosen.empty()) return {chosen};
  const std::string name = fmt::format("libcupti.so.{}", kMajor);
  std::vector<fs::path> paths{loadedLibrary("libcudart.so").parent_path() / name, name};
  for (const fs::path toolkit : {environmentText("CUDA_HOME"), std::string("/usr/local/cuda")})
    if (!toolkit.empty())
      for (const char* folder : {"extras/CUPTI/lib64", "lib64"}) paths.push_back(toolkit / folder / name);
  return paths;
}

CuptiApi bind(void* library, const fs::path& path) {
  CuptiApi api{.path = path};
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    if (function == nullptr)
      throw std::runtime_error(
          fmt::format("{} has no function {}. Use the CUPTI of CUDA {}.", api.path, name, kMajor));
  };
  decltype(&cuptiGetVersion) getVersion = nullptr;
  find(getVersion, "cuptiGetVersion");
  if (getVersion(&api.version) != CUPTI_SUCCESS || api.version / 10000 != kMajor)
    throw std::runtime_error(
        fmt::format("{} has CUPTI's interface {}, and Weft reads only the records of CUDA {}. Use a program "
                    "built for that, "
                    "or trace with torch.profiler or nsys and use `weft import`.",
                    api.path, api.version, kMajor));
  find(api.resultString, "cuptiGetResultString");
  find(api.callbackName, "cuptiGetCallbackName");
  find(api.subscribe, "cuptiSubscribe");
  find(api.enableCallback, "cuptiEnableCallback");
  find(api.setThreadIdType, "cuptiSetThreadIdType");
  find(api.registerClock, "cuptiActivityRegisterTimestampCallback");
  find(api.registerBuffers, "cuptiActivityRegisterCallbacks");
  find(api.enable, "cuptiActivityEnable");
  find(api.disable, "cuptiActivityDisable");
  find(api.enableAllSyncRecords, "cuptiActivityEnableAllSyncRecords");
  find(api.enableRuntimeCall, "cuptiActivityEnableRuntimeApi");
  find(api.enableDriverCall, "cuptiActivityEnableDriverApi");
  find(api.flushAll, "cuptiActivityFlushAll");
  find(api.nextRecord, "cuptiActivityGetNextRecord");
  find(api.droppedRecords, "cuptiActivityGetNumDroppedRecords");
  return api;
}

}  // namespace

std::string CuptiApi::describe(CUptiResult result) const {
  const char* name = nullptr;
  resultString(result, &name);
  return fmt::format("{} ({})", name != nullptr ? name : "an error", static_cast<int>(result));
}

CuptiApi loadCupti() {
  const std::vector<fs::path> paths = candidates();
  for (const fs::path& path : paths)
    if (void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) return bind(library, path);
  throw std::runtime_error(fmt::format("{} cannot be loaded. Set {} to the path of libcupti.so.{}.",
                                       paths.front().string(), kCuptiVariable, kMajor));
}

}  // namespace weft::capture
#endif

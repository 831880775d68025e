#include "profiler/import/trace_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <stdexcept>

namespace weft {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxFiles = 100000;

std::vector<fs::path> filesBelow(const fs::path& folder) {
  std::vector<fs::path> files;
  for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::recursive_directory_iterator();
       ++entry) {
    const std::string name = entry->path().filename().string();
    if (name.starts_with('.') || name == "__MACOSX")
      entry.disable_recursion_pending();
    else if (entry->is_regular_file())
      files.push_back(entry->path());
    if (files.size() > kMaxFiles)
      throw std::invalid_argument(
          fmt::format("Folder '{}' has more than {} files. Name the folder of one recording.",
                      folder.string(), kMaxFiles));
  }
  std::ranges::sort(files, [](const fs::path& left, const fs::path& right) {
    return strverscmp(left.c_str(), right.c_str()) < 0;
  });
  return files;
}

}  // namespace

std::vector<TraceFile> listTraceFiles(const std::vector<fs::path>& paths) {
  std::vector<TraceFile> files;
  std::set<fs::path> seen;
  const auto add = [&](const fs::path& path, bool named) {
    if (!fs::is_regular_file(path))
      files.push_back({path, 0, named});
    else if (seen.insert(fs::canonical(path)).second)
      files.push_back({path, static_cast<std::int64_t>(fs::file_size(path)), named});
  };
  try {
    for (const fs::path& path : paths) {
      if (!fs::exists(path))
        throw std::invalid_argument(fmt::format("There is no file or folder '{}'.", path.string()));
      if (!fs::is_directory(path))
        add(path, true);
      else
        for (const fs::path& file : filesBelow(path)) add(file, false);
    }
  } catch (const fs::filesystem_error& error) {
    throw std::invalid_argument(
        fmt::format("Cannot read '{}': {}.", error.path1().string(), error.code().message()));
  }
  return files;
}

}  // namespace weft

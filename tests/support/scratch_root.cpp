#include "tests/support/scratch_root.h"

#include <filesystem>

namespace weft {
namespace {

void restore(const char* name, const QByteArray& value) {
  if (value.isNull())
    qunsetenv(name);
  else
    qputenv(name, value);
}

}  // namespace

ScratchRoot::ScratchRoot() : oldTemporary_(qgetenv("TMPDIR")), oldCache_(qgetenv("XDG_CACHE_HOME")) {
  qputenv("TMPDIR", folder_.path().toUtf8());
  qputenv("XDG_CACHE_HOME", folder_.filePath("cache").toUtf8());
}

ScratchRoot::~ScratchRoot() {
  restore("TMPDIR", oldTemporary_);
  restore("XDG_CACHE_HOME", oldCache_);
}

std::vector<std::string> ScratchRoot::leftovers() const {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder_.path().toStdString()))
    if (entry.path().filename().string().starts_with("weft-scratch.")) paths.push_back(entry.path());
  return paths;
}

}  // namespace weft

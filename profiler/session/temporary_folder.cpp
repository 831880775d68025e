#include "profiler/session/temporary_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string_view>

namespace weft {
namespace {
namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "weft-scratch.", kRandomPart = "XXXXXX";

int openFolder(const fs::path& path) {
  return ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

void removeAbandonedFolders(const fs::path& root) {
  std::error_code error, ignored;
  for (fs::directory_iterator entry(root, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(kPrefix) || name.size() != kPrefix.size() + kRandomPart.size()) continue;
    const int folder = openFolder(entry->path());
    if (folder < 0) continue;
    struct stat info{};
    if (::fstat(folder, &info) == 0 && info.st_uid == ::geteuid() && ::flock(folder, LOCK_EX | LOCK_NB) == 0)
      fs::remove_all(entry->path(), ignored);
    ::close(folder);
  }
}

}  // namespace

TemporaryFolder::TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  const fs::path root = fs::absolute(chosen != nullptr && *chosen != '\0' ? chosen : "/tmp");
  const auto failure = [&] {
    return std::runtime_error(fmt::format("Cannot make a temporary folder in {}: {}. Set TMPDIR to another.",
                                          root.string(), std::strerror(errno)));
  };
  removeAbandonedFolders(root);
  // Until it is locked, another process may take the new folder for abandoned; then make another.
  while (true) {
    std::string name = root / fmt::format("{}{}", kPrefix, kRandomPart);
    if (::mkdtemp(name.data()) == nullptr) throw failure();
    path_ = name;
    lock_ = openFolder(path_);
    if (lock_ < 0 && errno != ENOENT) throw failure();
    if (lock_ < 0) continue;
    while (::flock(lock_, LOCK_EX) != 0 && errno == EINTR) continue;
    if (::access(path_.c_str(), F_OK) == 0) return;
    ::close(lock_);
  }
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  ::close(lock_);
}

}  // namespace weft

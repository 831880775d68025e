#pragma once
#include <filesystem>

namespace weft {

/// A folder in $TMPDIR that only its owner can enter, removed with its contents on destruction. A killed
/// process cannot remove its folders, so making one also removes those whose process is gone.
class TemporaryFolder {
public:
  /// Throws std::runtime_error.
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

private:
  std::filesystem::path path_;
  int lock_ = -1;  ///< The folder itself, locked for as long as this process lives.
};

}  // namespace weft

#pragma once
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

namespace weft {

/// A regular file open for reading, from any thread. Throws std::runtime_error with only the reason.
class OpenFile {
public:
  explicit OpenFile(const std::filesystem::path& path);
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  int descriptor() const { return descriptor_; }
  std::uint64_t size() const { return size_; }
  /// Fewer than `bytes` only at the end of the file.
  std::string read(std::uint64_t offset, std::size_t bytes) const;
  /// All of the file, which stays mapped for as long as the pointer lives.
  std::shared_ptr<const std::byte> map() const;

private:
  int descriptor_;
  std::uint64_t size_ = 0;
};

/// Changes when the file's size or time does; 0 if there is no such file.
std::uint32_t fileStamp(const std::filesystem::path& path);

}  // namespace weft

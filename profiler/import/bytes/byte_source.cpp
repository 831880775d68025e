#include "profiler/import/bytes/byte_source.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <stdexcept>

namespace weft {
namespace {

class FileSource final : public ByteSource {
public:
  FileSource(std::filesystem::path path, std::atomic<std::int64_t>& bytesRead)
      : path_(std::move(path)), bytesRead_(bytesRead), file_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (file_ < 0) fail();
  }
  ~FileSource() override { ::close(file_); }
  FileSource(const FileSource&) = delete;
  FileSource& operator=(const FileSource&) = delete;

  std::size_t read(std::span<char> into) override {
    ssize_t count = 0;
    while ((count = ::read(file_, into.data(), into.size())) < 0)
      if (errno != EINTR) fail();
    bytesRead_ += count;
    return static_cast<std::size_t>(count);
  }

private:
  [[noreturn]] void fail() const {
    throw std::invalid_argument(
        fmt::format("Cannot read '{}': {}.", path_.string(), std::generic_category().message(errno)));
  }

  std::filesystem::path path_;
  std::atomic<std::int64_t>& bytesRead_;
  int file_;
};

class MemorySource final : public ByteSource {
public:
  explicit MemorySource(std::string_view bytes) : rest_(bytes) {}

  std::size_t read(std::span<char> into) override {
    const std::size_t count = rest_.copy(into.data(), into.size());
    rest_.remove_prefix(count);
    return count;
  }

private:
  std::string_view rest_;
};

}  // namespace

std::size_t ByteSource::readFully(std::span<char> into) {
  std::size_t filled = 0;
  while (filled < into.size()) {
    const std::size_t count = read(into.subspan(filled));
    if (count == 0) break;
    filled += count;
  }
  return filled;
}

std::string_view PeekableSource::peek(std::size_t count) {
  if (const std::size_t held = head_.size(); held < count) {
    head_.resize(count);
    head_.resize(held + source_->readFully(std::span(head_).subspan(held)));
  }
  return std::string_view(head_).substr(0, count);
}

std::size_t PeekableSource::read(std::span<char> into) {
  if (served_ == head_.size()) return source_->read(into);
  const std::size_t count = head_.copy(into.data(), into.size(), served_);
  served_ += count;
  return count;
}

std::unique_ptr<ByteSource> fileSource(const std::filesystem::path& path,
                                       std::atomic<std::int64_t>& bytesRead) {
  return std::make_unique<FileSource>(path, bytesRead);
}

std::unique_ptr<ByteSource> memorySource(std::string_view bytes) {
  return std::make_unique<MemorySource>(bytes);
}

}  // namespace weft

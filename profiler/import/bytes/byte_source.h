#pragma once
#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace weft {

/// Bytes that are read once, in order.
class ByteSource {
public:
  virtual ~ByteSource() = default;
  /// Reads at least one byte, or returns 0 at the end.
  virtual std::size_t read(std::span<char> into) = 0;
  /// Once it has ended: why that was too early, such as "its gzip data is cut short". Empty if it was not.
  virtual std::string damage() const { return {}; }

  /// Fills `into` unless the end comes first.
  std::size_t readFully(std::span<char> into);
};

/// Shows what is to come without using it up.
class PeekableSource final : public ByteSource {
public:
  explicit PeekableSource(std::unique_ptr<ByteSource> source) : source_(std::move(source)) {}

  /// The first `count` bytes, or all if there are fewer. Only before the first read().
  std::string_view peek(std::size_t count);
  std::size_t read(std::span<char> into) override;
  std::string damage() const override { return source_->damage(); }

private:
  std::unique_ptr<ByteSource> source_;
  std::string head_;
  std::size_t served_ = 0;
};

/// Throws std::invalid_argument if the file cannot be opened or read. Adds what it reads to `bytesRead`.
std::unique_ptr<ByteSource> fileSource(const std::filesystem::path& path,
                                       std::atomic<std::int64_t>& bytesRead);
/// The bytes must outlive it.
std::unique_ptr<ByteSource> memorySource(std::string_view bytes);

/// Undoes gzip and zstd, turns UTF-16 into UTF-8 and drops a byte order mark, all by what the bytes are.
std::unique_ptr<ByteSource> decoded(std::unique_ptr<ByteSource> source);
/// Reads a few blocks ahead on a thread of its own.
std::unique_ptr<ByteSource> readAhead(std::unique_ptr<ByteSource> source);

}  // namespace weft

#include <fmt/core.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <new>
#include <vector>

#include "profiler/import/bytes/byte_source.h"
#include "profiler/import/bytes/utf8.h"

namespace weft {
namespace {

constexpr std::size_t kInputBytes = 1 << 16;
/// A download may compress a compressed trace again; nothing real goes deeper.
constexpr int kMaxLayers = 3;

/// Turns one source's bytes into others, and ends at the first damage.
class Decoder : public ByteSource {
public:
  explicit Decoder(std::unique_ptr<ByteSource> source) : source_(std::move(source)) {}
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  std::string damage() const override { return damage_.empty() ? source_->damage() : damage_; }

protected:
  /// Empty at the end.
  std::span<char> nextInput() { return std::span(input_).first(source_->readFully(input_)); }
  void endEarly(std::string cause) { damage_ = std::move(cause); }
  bool isDamaged() const { return !damage_.empty(); }

private:
  std::unique_ptr<ByteSource> source_;
  std::vector<char> input_ = std::vector<char>(kInputBytes);
  std::string damage_;
};

class GzipDecoder final : public Decoder {
public:
  explicit GzipDecoder(std::unique_ptr<ByteSource> source) : Decoder(std::move(source)) {
    if (inflateInit2(&stream_, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
  }
  ~GzipDecoder() override { inflateEnd(&stream_); }

  std::size_t read(std::span<char> into) override {
    const auto room = static_cast<uInt>(std::min<std::size_t>(into.size(), 1 << 30));
    stream_.next_out = reinterpret_cast<Bytef*>(into.data());
    stream_.avail_out = room;
    while (stream_.avail_out == room && !isDamaged()) {
      if (stream_.avail_in == 0) {
        const std::span<char> input = nextInput();
        stream_.next_in = reinterpret_cast<Bytef*>(input.data());
        stream_.avail_in = static_cast<uInt>(input.size());
      }
      // Members may follow each other, and tapes pad them with zeros.
      if (betweenMembers_ && (stream_.avail_in == 0 || *stream_.next_in == 0)) break;
      const int status = inflate(&stream_, Z_NO_FLUSH);
      betweenMembers_ = status == Z_STREAM_END;
      if (betweenMembers_)
        inflateReset(&stream_);
      else if (status == Z_BUF_ERROR)
        endEarly("its gzip data is cut short");
      else if (status != Z_OK)
        endEarly(fmt::format("its gzip data is damaged ({})", stream_.msg ? stream_.msg : zError(status)));
    }
    return room - stream_.avail_out;
  }

private:
  z_stream stream_{};
  bool betweenMembers_ = false;
};

class ZstdDecoder final : public Decoder {
public:
  explicit ZstdDecoder(std::unique_ptr<ByteSource> source) : Decoder(std::move(source)) {
    if (!stream_) throw std::bad_alloc();
  }

  std::size_t read(std::span<char> into) override {
    ZSTD_outBuffer output{into.data(), into.size(), 0};
    while (output.pos == 0 && !isDamaged()) {
      if (input_.pos == input_.size) {
        const std::span<char> input = nextInput();
        input_ = {input.data(), input.size(), 0};
      }
      if (betweenFrames_ && input_.size == 0) break;
      const std::size_t status = ZSTD_decompressStream(stream_.get(), &output, &input_);
      betweenFrames_ = status == 0;
      if (ZSTD_isError(status) != 0)
        endEarly(fmt::format("its zstd data cannot be decoded ({})", ZSTD_getErrorName(status)));
      else if (!betweenFrames_ && input_.size == 0 && output.pos == 0)
        endEarly("its zstd data is cut short");
    }
    return output.pos;
  }

private:
  std::unique_ptr<ZSTD_DStream, decltype(&ZSTD_freeDStream)> stream_{ZSTD_createDStream(), ZSTD_freeDStream};
  ZSTD_inBuffer input_{};
  bool betweenFrames_ = false;
};

/// What PowerShell's `>` writes.
class Utf16Decoder final : public Decoder {
public:
  Utf16Decoder(std::unique_ptr<ByteSource> source, bool bigEndian)
      : Decoder(std::move(source)), highByte_(bigEndian ? 0 : 1) {}

  std::size_t read(std::span<char> into) override {
    while (served_ == text_.size())
      if (!decodeMore()) return 0;
    const std::size_t count = text_.copy(into.data(), into.size(), served_);
    served_ += count;
    return count;
  }

private:
  bool decodeMore() {
    const std::span<char> input = nextInput();
    text_.clear();
    served_ = 0;
    for (std::size_t at = 0; at + 1 < input.size(); at += 2) {
      const char32_t unit = char32_t{static_cast<unsigned char>(input[at + highByte_])} << 8 |
                            static_cast<unsigned char>(input[at + 1 - highByte_]);
      if (high_ != 0) appendUtf8(text_, isLowSurrogate(unit) ? joinSurrogates(high_, unit) : high_);
      if (!isHighSurrogate(unit) && (high_ == 0 || !isLowSurrogate(unit))) appendUtf8(text_, unit);
      high_ = isHighSurrogate(unit) ? unit : 0;
    }
    return !input.empty();
  }

  std::size_t highByte_, served_ = 0;
  char32_t high_ = 0;
  std::string text_;
};

bool isZstd(std::string_view head) {
  const bool skippableFrame = head.size() == 4 && (head[0] & 0xF0) == 0x50 && head.ends_with("\x2A\x4D\x18");
  return head == "\x28\xB5\x2F\xFD" || skippableFrame;
}

void skip(ByteSource& source, std::size_t count) {
  std::string skipped(count, 0);
  source.readFully(skipped);
}

}  // namespace

std::unique_ptr<ByteSource> decoded(std::unique_ptr<ByteSource> source) {
  for (int layer = 0; layer < kMaxLayers; ++layer) {
    auto inner = std::make_unique<PeekableSource>(std::move(source));
    const std::string head(inner->peek(4));
    if (head.starts_with("\x1F\x8B")) {
      source = std::make_unique<GzipDecoder>(std::move(inner));
    } else if (isZstd(head)) {
      source = std::make_unique<ZstdDecoder>(std::move(inner));
    } else if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF")) {
      skip(*inner, 2);
      return std::make_unique<Utf16Decoder>(std::move(inner), head[0] == '\xFE');
    } else {
      if (head.starts_with("\xEF\xBB\xBF")) skip(*inner, 3);
      return inner;
    }
  }
  return source;
}

}  // namespace weft

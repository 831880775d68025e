#include <thread>

#include "profiler/import/bytes/byte_source.h"
#include "profiler/import/bytes/channel.h"

namespace weft {
namespace {

constexpr std::size_t kBlockBytes = 1 << 18, kBlocksAhead = 8;

class ReadAhead final : public ByteSource {
public:
  explicit ReadAhead(std::unique_ptr<ByteSource> source) : source_(std::move(source)) {}
  ~ReadAhead() override { blocks_.close(); }
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;

  std::size_t read(std::span<char> into) override {
    if (served_ == block_.size()) {
      std::optional<std::string> next = blocks_.receive();
      ended_ = !next;
      if (ended_ && failure_) std::rethrow_exception(failure_);
      if (ended_) return 0;
      block_ = std::move(*next);
      served_ = 0;
    }
    const std::size_t count = block_.copy(into.data(), into.size(), served_);
    served_ += count;
    return count;
  }

  std::string damage() const override { return ended_ ? source_->damage() : ""; }

private:
  void produce() {
    try {
      for (;;) {
        std::string block(kBlockBytes, 0);
        block.resize(source_->readFully(block));
        if (block.empty() || !blocks_.send(std::move(block))) break;
      }
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
    blocks_.close();
  }

  std::unique_ptr<ByteSource> source_;
  Channel<std::string> blocks_{kBlocksAhead};
  std::exception_ptr failure_;
  std::string block_;
  std::size_t served_ = 0;
  bool ended_ = false;
  std::jthread producer_{[this] { produce(); }};
};

}  // namespace

std::unique_ptr<ByteSource> readAhead(std::unique_ptr<ByteSource> source) {
  return std::make_unique<ReadAhead>(std::move(source));
}

}  // namespace weft

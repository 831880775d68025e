#pragma once
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace weft {

/// Follows the file into which a worker prints. With a pipe, a slow reader would stall the worker.
class OutputTail {
public:
  explicit OutputTail(std::filesystem::path file) : file_(std::move(file)) {}

  /// The lines, blank ones aside, that were completed since the last call. Very long ones come in pieces.
  /// Once the writer has ended, an unfinished last line counts too.
  std::vector<std::string> takeLines(bool writerEnded);
  /// The last few lines taken.
  const std::vector<std::string>& lastLines() const { return last_; }

private:
  std::filesystem::path file_;
  std::uintmax_t offset_ = 0;
  std::string unfinished_;
  std::vector<std::string> last_;
};

}  // namespace weft

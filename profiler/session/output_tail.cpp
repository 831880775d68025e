#include "profiler/session/output_tail.h"

#include <algorithm>
#include <fstream>
#include <utility>

namespace weft {
namespace {
constexpr std::size_t kLongestLine = 8192;
constexpr std::ptrdiff_t kLinesKept = 5;
}  // namespace

std::vector<std::string> OutputTail::takeLines(bool writerEnded) {
  std::vector<std::string> lines;
  const auto endLine = [&] {
    if (!unfinished_.empty()) lines.push_back(std::exchange(unfinished_, {}));
  };
  std::error_code absent;
  if (const std::uintmax_t size = std::filesystem::file_size(file_, absent); !absent && size > offset_) {
    std::ifstream in(file_, std::ios::binary);
    in.seekg(static_cast<std::streamoff>(offset_));
    for (char next = 0; offset_ < size && in.get(next); ++offset_) {
      const bool lineBreak = next == '\n' || next == '\r';
      if (lineBreak || unfinished_.size() == kLongestLine) endLine();
      if (!lineBreak) unfinished_ += next;
    }
  }
  if (writerEnded) endLine();
  last_.insert(last_.end(), lines.end() - std::min(std::ssize(lines), kLinesKept), lines.end());
  last_.erase(last_.begin(), last_.end() - std::min(std::ssize(last_), kLinesKept));
  return lines;
}

}  // namespace weft

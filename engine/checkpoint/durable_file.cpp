#include "engine/checkpoint/durable_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <xxhash.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <system_error>

namespace weft {

std::string checksumOf(std::string_view bytes) {
  return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

void writeDurably(const std::filesystem::path& file, const std::vector<std::string_view>& parts) {
  struct Close {
    void operator()(std::FILE* stream) const noexcept { static_cast<void>(std::fclose(stream)); }
  };
  const std::unique_ptr<std::FILE, Close> stream(std::fopen(file.c_str(), "wbe"));
  bool written = stream != nullptr;
  for (const std::string_view part : parts)
    written =
        written && (part.empty() || std::fwrite(part.data(), 1, part.size(), stream.get()) == part.size());
  if (!written || std::fflush(stream.get()) != 0 || ::fsync(::fileno(stream.get())) != 0)
    throw std::runtime_error(
        fmt::format("Cannot write '{}': {}. Free some space, or choose another checkpoint.dir.",
                    file.string(), std::generic_category().message(errno)));
}

void syncFolder(const std::filesystem::path& folder) {
  const int descriptor = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  ::fsync(descriptor);
  ::close(descriptor);
}

}  // namespace weft

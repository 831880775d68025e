#include "storage/run/writer_identity.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace weft {
namespace {

std::string firstLine(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

/// Process ids mean the same within one boot and one namespace.
std::string processSpace() {
  std::error_code ignored;
  return firstLine("/proc/sys/kernel/random/boot_id") + "/" +
         std::filesystem::read_symlink("/proc/self/ns/pid", ignored).string();
}

/// Empty for a process that cannot be seen, and "ended" for one that only waits to be reaped.
std::string startTimeOf(pid_t pid) {
  const std::string line = firstLine(fmt::format("/proc/{}/stat", pid));
  const std::size_t nameEnd = line.rfind(')');
  if (nameEnd == std::string::npos) return {};
  std::istringstream fields(line.substr(nameEnd + 1));
  std::string field;
  fields >> field;
  if (field == "Z" || field == "X") return "ended";
  constexpr int kStateField = 3, kStartTimeField = 22;
  for (int index = kStateField; index < kStartTimeField; ++index) fields >> field;
  return field;
}

}  // namespace

std::string writerIdentity() {
  return fmt::format("{} {} {}", processSpace(), getpid(), startTimeOf(getpid()));
}

std::optional<bool> writerIsAlive(std::string_view identity) {
  std::istringstream fields{std::string(identity)};
  std::string space, startTime;
  pid_t pid = 0;
  if (!(fields >> space >> pid >> startTime) || pid <= 0 || space != processSpace()) return std::nullopt;
  if (const std::string actual = startTimeOf(pid); !actual.empty()) return actual == startTime;
  // Other users' processes may be hidden.
  if (kill(pid, 0) != 0 && errno == ESRCH) return false;
  return std::nullopt;
}

}  // namespace weft

#pragma once
#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace weft {

/// Where a shell would find the program. Throws std::invalid_argument if it is not there or may not be run.
std::filesystem::path findProgram(const std::string& name);

/// A user's command, which shares this process's terminal and group as if the shell had started it.
/// From its start on, the signals that are passed to it stay blocked in this thread.
class ForegroundCommand {
public:
  /// `variables` are added to this process's environment. Throws std::invalid_argument if it cannot start.
  ForegroundCommand(std::vector<std::string> words, const std::map<std::string, std::string>& variables);

  /// Passes signals on for at most `patience`. Gives waitpid's status once the command has ended.
  std::optional<int> wait(std::chrono::milliseconds patience);

private:
  sigset_t watched_{};
  pid_t pid_ = 0;
};

}  // namespace weft

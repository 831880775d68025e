#pragma once
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace weft {

/// How to start one rank.
struct WorkerCommand {
  std::filesystem::path program;
  std::vector<std::string> arguments;
  std::filesystem::path output;  ///< Receives its stdout and stderr.
};

struct WorkerExit {
  int rank = 0;
  int status = 0;  ///< See WorkerStatus; meaningless if `signal` is set.
  int signal = 0;
};

/// The started ranks of one job. Destroying it kills those that still run, and waits for them.
class Workers {
public:
  virtual ~Workers() = default;
  /// The ranks that ended since the last call. Never blocks.
  virtual std::vector<WorkerExit> takeExits() = 0;
  /// Asks every rank to stop at the next step boundary.
  virtual void requestStop() = 0;
};

/// Starts processes somewhere.
class Launcher {
public:
  virtual ~Launcher() = default;
  /// Starts `commands[r]` as rank r. The calling thread must outlive the result, as the workers may die
  /// with it. Throws std::runtime_error, leaving no process.
  virtual std::unique_ptr<Workers> launch(const std::vector<WorkerCommand>& commands) = 0;
};

/// Starts children of this process, which the kernel kills if this process dies. They begin with SIGINT,
/// SIGTERM and SIGHUP blocked, so that a stop request waits until they can handle it.
std::shared_ptr<Launcher> localLauncher();

/// Where a program of this name lies if it is beside the running one.
std::filesystem::path programBesideThisOne(const std::string& name);

/// `words` as exec takes them. The result points into them.
std::vector<char*> argumentVector(std::vector<std::string>& words);

}  // namespace weft

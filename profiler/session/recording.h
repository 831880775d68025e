#pragma once
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace weft {

struct RecordOptions {
  std::vector<std::string> command;
  std::filesystem::path runFile;
  bool overwrite = false;
  std::string label;
  std::string window = "all";              ///< See capture::parseWindow.
  std::string stepRange;                   ///< NVTX ranges whose names start with this are steps.
  int limitMib = 0;                        ///< For each process's spool; 0 is the default.
  std::vector<std::string> communication;  ///< Added to TraceRules::communication.
};

struct RecordResult {
  int status = 0, signal = 0;  ///< How the command ended; `status` is meaningless if `signal` is set.
  std::int64_t spans = 0;
  int ranks = 0;
  std::string error;  ///< Why the run file is incomplete, if it is.
};

/// Runs a command with the capture library injected into it and its children, and fills the run file while
/// it runs. Signals to this process are passed on to it, so no other thread may take them. Throws only before
/// the command starts: std::invalid_argument for bad options, otherwise std::runtime_error.
RecordResult record(const RecordOptions& options, const std::function<void(const std::string&)>& onWarning);

/// Tells the job that is writing `runFile` which steps to capture from now on.
/// Throws std::invalid_argument if it has ended, or has no capture library to tell.
void requestCapture(const std::filesystem::path& runFile, const std::string& window);

}  // namespace weft

#pragma once
#include <condition_variable>
#include <mutex>
#include <thread>

#include "storage/run/run_reader.h"

namespace weft {

/// Reads a run on a thread of its own, one piece of work at a time. All calls come from one other thread.
class RunWorker {
public:
  /// It must own what it uses. What it returns is called by deliver().
  using Work = std::function<std::function<void()>(const RunReader&, const std::stop_token&)>;
  struct Host {
    std::function<void()> wake;  ///< Called on the worker's thread when there is something to deliver.
    std::function<void(const std::string&)> failed;
  };

  RunWorker(std::filesystem::path file, Host host) : file_(std::move(file)), host_(std::move(host)) {}
  ~RunWorker() { cancel(); }

  /// Cancels earlier work.
  void submit(Work work);
  void cancel();
  void deliver();
  /// From submit() until its result is delivered.
  bool busy() const { return busy_; }

private:
  void serve(const std::stop_token& ending);

  std::filesystem::path file_;
  Host host_;
  bool busy_ = false;
  std::mutex mutex_;
  std::condition_variable_any submitted_;
  Work waiting_;
  std::stop_source stop_;
  std::function<void()> result_;
  std::jthread thread_;
};

}  // namespace weft

#pragma once
#include <deque>
#include <memory>
#include <mutex>

#include "profiler/capture/capture_settings.h"
#include "profiler/inject/thread_log.h"

namespace weft::capture {

/// Something that makes events only while it is switched on: CUPTI, or NCCL.
class Source {
public:
  virtual ~Source() = default;
  virtual void setCapturing(bool on) = 0;
  /// Writes what it holds; if `forced`, also what is unfinished.
  virtual void flush(bool /*forced*/) {}
};

/// The recording of one process: its spool, its steps, and the window that says when to capture.
class Recorder {
public:
  /// Takes its other settings from the environment. Throws if they are bad or the spool cannot be made.
  Recorder(std::filesystem::path folder, std::int64_t forkedFrom);

  SpoolWriter& spool() { return spool_; }
  bool capturing() const { return capturing_.load(std::memory_order_relaxed); }
  bool beganPaused() const { return beganPaused_; }
  /// NVTX ranges whose names start with this are steps; empty if none are.
  const std::string& stepRange() const { return stepRange_; }

  /// For events that belong to no thread.
  template <class E>
  void write(const E& event) {
    const std::scoped_lock lock(sharedMutex_);
    append(shared_, event);
  }
  void warn(std::string_view message) { write(Warning{{realTimeNs()}, message}); }

  ThreadLog& takeLog();
  void returnLog(ThreadLog& log);

  void select(const Window& window);
  /// Without a number, the one after the last.
  void beginStep(std::optional<std::int64_t> step);
  void endStep();

  /// `source` lasts as long as the process, and is switched with the window from now on.
  void add(Source& source);
  void flush(bool forced);
  /// Takes requests and flushes the sources, ten times a second.
  [[noreturn]] void tend();

private:
  void takeRequest();
  void closeStep();
  void setCapturing(bool on);

  std::filesystem::path folder_;
  Window window_;
  std::string stepRange_, request_;
  bool beganPaused_ = false, useTicks_ = FastClock::ticksAreSteady();
  SpoolWriter spool_;
  std::atomic<bool> capturing_ = false;

  std::mutex sharedMutex_;  ///< Taken last; it guards the next three.
  SpoolStream shared_;
  std::deque<ThreadLog> logs_;
  std::vector<ThreadLog*> freeLogs_;

  std::mutex windowMutex_;  ///< Guards the window and the rest.
  std::vector<Source*> sources_;
  std::int64_t step_ = -1;
  bool inStep_ = false;
};

}  // namespace weft::capture

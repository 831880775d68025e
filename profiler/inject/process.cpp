#include "profiler/inject/process.h"

#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <thread>

#include "storage/spool/signals_blocked.h"

namespace weft::capture {

constinit thread_local ThreadLog* ownLog = nullptr;

namespace {

// The recorder is never destroyed: threads may record while the process exits, and a spool needs no closing.
constinit std::atomic<Recorder*> current = nullptr;
constinit std::atomic<bool> decided = false;
constinit std::mutex opening;
constinit pid_t recordingPid = 0;
constinit pthread_key_t logKey{};

void onThreadExit(void* log) {
  ownLog = nullptr;
  current.load()->returnLog(*static_cast<ThreadLog*>(log));
}

/// A child shares the parent's mapped spool and has none of its threads, so it must start afresh.
void forgetParent() {
  current = nullptr;
  decided = false;
  ownLog = nullptr;
  pthread_setspecific(logKey, nullptr);
  opening.unlock();
}

[[gnu::destructor]] void noteExit() {
  if (Recorder* process = current) process->write(Exit{{realTimeNs()}});
}

[[gnu::constructor]] void prepareProcess() {
  pthread_key_create(&logKey, onThreadExit);
  pthread_atfork([] { opening.lock(); }, [] { opening.unlock(); }, forgetParent);
}

void openRecorder() {
  const std::string folder = environmentText(kFolderVariable);
  if (folder.empty()) return;
  // A process that outlived its recording must not make the folder again.
  if (access(folder.c_str(), F_OK) != 0)
    throw std::runtime_error("The folder '" + folder + "' of its recording is not there.");
  auto* opened = new Recorder(folder, recordingPid);
  recordingPid = getpid();
  const SignalsBlocked blocked;
  std::thread([opened] {
    pthread_setname_np(pthread_self(), "weft-capture");
    opened->tend();
  }).detach();
  current = opened;
}

}  // namespace

Recorder* recorder() noexcept {
  if (decided) return current;
  const std::scoped_lock lock(opening);
  try {
    if (!decided) openRecorder();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft: Process %d runs on without being recorded. %s\n", getpid(), error.what());
  }
  decided = true;
  return current;
}

ThreadLog* openThreadLog() noexcept {
  Recorder* process = recorder();
  if (process == nullptr) return nullptr;
  ownLog = &process->takeLog();
  pthread_setspecific(logKey, ownLog);
  return ownLog;
}

}  // namespace weft::capture

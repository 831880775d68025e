#pragma once
#include "profiler/inject/recorder.h"

// CUDA, NVTX and NCCL call in without a context, so the library has one recording for each process.
namespace weft::capture {

/// Made on first use, and again in a forked child. Null outside a recording.
Recorder* recorder() noexcept;

extern constinit thread_local ThreadLog* ownLog;
ThreadLog* openThreadLog() noexcept;

/// The calling thread's log; null outside a recording.
inline ThreadLog* threadLog() noexcept {
  ThreadLog* log = ownLog;
  return log != nullptr ? log : openThreadLog();
}

}  // namespace weft::capture

#include "profiler/capture/weft_capture.h"
#include "profiler/inject/process.h"

using namespace weft::capture;

namespace {

void selectWindow(const Window& window) {
  if (Recorder* process = recorder()) process->select(window);
}

}  // namespace

[[gnu::flatten]] void weftRangePush(const char* name) {
  if (ThreadLog* log = threadLog()) log->push(kApiDomain, name);
}

[[gnu::flatten]] void weftRangePop() {
  if (ThreadLog* log = threadLog()) log->pop(kApiDomain);
}

void weftMark(const char* name) {
  if (ThreadLog* log = threadLog()) log->mark(name);
}

void weftCounter(const char* name, double value) {
  ThreadLog* log = threadLog();
  if (log != nullptr && log->capturing()) log->write(Counter{log->now(), value, ThreadLog::textOf(name)});
}

void weftStepBegin(int64_t step) {
  if (Recorder* process = recorder()) process->beginStep(step >= 0 ? std::optional(step) : std::nullopt);
}

void weftStepEnd() {
  if (Recorder* process = recorder()) process->endStep();
}

void weftActionPush(const char* name, int microbatch, int action) {
  if (ThreadLog* log = threadLog()) log->pushAction(name, microbatch, action);
}

void weftActionPop() {
  if (ThreadLog* log = threadLog()) log->pop(kActionDomain);
}

void weftCaptureStart() { selectWindow({Window::Kind::All}); }

void weftCaptureStop() { selectWindow({Window::Kind::None}); }

void weftCaptureSteps(int64_t first, int64_t last) { selectWindow({Window::Kind::Steps, first, last}); }

int weftIsCapturing() {
  const Recorder* process = recorder();
  return process != nullptr && process->capturing() ? 1 : 0;
}

void weftFlush() {
  if (Recorder* process = recorder()) process->flush(true);
}

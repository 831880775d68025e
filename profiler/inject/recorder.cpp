#include "profiler/inject/recorder.h"

#include <cerrno>
#include <thread>

namespace weft::capture {
namespace {
using namespace std::chrono_literals;

/// The first that is set. torchrun comes before Slurm, since srun starts one torchrun for several ranks.
int fromEnvironment(std::initializer_list<const char*> names, int otherwise) {
  for (const char* name : names)
    if (const auto value = wholeNumber(environmentText(name)); value && *value < kMaxRanks)
      return static_cast<int>(*value);
  return otherwise;
}

Window firstWindow() {
  const std::string text = environmentText(kWindowVariable);
  return text.empty() ? Window{} : parseWindow(text);
}

}  // namespace

Recorder::Recorder(std::filesystem::path folder, std::int64_t forkedFrom)
    : folder_(std::move(folder)),
      window_(firstWindow()),
      stepRange_(environmentText(kStepRangeVariable)),
      beganPaused_(window_.kind == Window::Kind::None),
      spool_(folder_,
             fromEnvironment({kRankVariable, "RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}, -1),
             static_cast<std::uint64_t>(fromEnvironment({kLimitVariable}, kDefaultLimitMib)) << 20),
      shared_(spool_, kSharedStream) {
  write(Process{forkedFrom, fromEnvironment({"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}, 0),
                program_invocation_short_name});
  takeRequest();
  select(window_);
}

ThreadLog& Recorder::takeLog() {
  const std::scoped_lock lock(sharedMutex_);
  if (freeLogs_.empty())
    freeLogs_.push_back(&logs_.emplace_back(spool_, kFirstThreadStream + static_cast<int>(logs_.size()),
                                            capturing_, useTicks_));
  ThreadLog& log = *freeLogs_.back();
  freeLogs_.pop_back();
  log.adopt();
  return log;
}

void Recorder::returnLog(ThreadLog& log) {
  const std::scoped_lock lock(sharedMutex_);
  freeLogs_.push_back(&log);
}

void Recorder::select(const Window& window) {
  const std::scoped_lock lock(windowMutex_);
  window_ = window;
  const bool goesOn = capturing() && window.kind == Window::Kind::Steps && window.first <= step_ &&
                      (inStep_ ? step_ <= window.last : step_ < window.last);
  setCapturing(window.kind == Window::Kind::All || goesOn);
}

void Recorder::beginStep(std::optional<std::int64_t> step) {
  const std::scoped_lock lock(windowMutex_);
  closeStep();
  constexpr std::int64_t kNever = Window{}.last;
  step_ = step.value_or(std::min(step_, kNever - 1) + 1);
  inStep_ = true;
  if (window_.kind == Window::Kind::Next)
    window_ = {Window::Kind::Steps, step_, step_ + std::min(window_.last, kNever - step_)};
  if (window_.kind == Window::Kind::Steps) setCapturing(window_.first <= step_ && step_ <= window_.last);
  if (capturing()) write(StepBegin{{realTimeNs()}, step_});
}

void Recorder::endStep() {
  const std::scoped_lock lock(windowMutex_);
  closeStep();
}

void Recorder::closeStep() {
  if (!std::exchange(inStep_, false) || !capturing()) return;
  write(StepEnd{{realTimeNs()}});
  if (window_.kind == Window::Kind::Steps && step_ >= window_.last) setCapturing(false);
}

void Recorder::setCapturing(bool on) {
  if (on == capturing()) return;
  for (Source* source : sources_) source->setCapturing(on);
  write(Capturing{{realTimeNs()}, on});
  capturing_ = on;
}

void Recorder::add(Source& source) {
  const std::scoped_lock lock(windowMutex_);
  sources_.push_back(&source);
  source.setCapturing(capturing());
}

void Recorder::flush(bool forced) {
  std::unique_lock lock(windowMutex_);
  const std::vector<Source*> sources = sources_;
  lock.unlock();
  for (Source* source : sources) source->flush(forced);
}

void Recorder::takeRequest() {
  const std::string request = readRequest(folder_);
  if (request.empty() || request == request_) return;
  request_ = request;
  try {
    select(parseWindow(request.substr(0, request.find('\n'))));
  } catch (const std::invalid_argument& error) {
    warn(error.what());
  }
}

void Recorder::tend() {
  while (true) {
    std::this_thread::sleep_for(100ms);
    takeRequest();
    flush(false);
  }
}

}  // namespace weft::capture

#include "app/cli/job_watcher.h"

#include <fmt/format.h>

#include <cmath>

namespace weft {
namespace {
using namespace std::chrono_literals;

constexpr timespec kMoment{.tv_sec = 0, .tv_nsec = 100'000'000};
/// Wrappers such as `timeout` signal both the process and its group, which is still one request.
constexpr auto kSameRequest = 50ms;

std::string clockText(double seconds) {
  const std::int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string progressText(const SessionStatus& status) {
  if (status.state != SessionState::Running || status.nextStep == status.firstStep) return status.activity;
  return fmt::format(
      "step {}/{}  loss {:.4f}  {:.3f} s/step  {:.0f} tokens/s  {} left", status.nextStep, status.totalSteps,
      status.loss, status.stepSeconds, status.tokensPerSecond,
      clockText(status.stepSeconds * static_cast<double>(status.totalSteps - status.nextStep)));
}

}  // namespace

JobWatcher::JobWatcher() {
  sigemptyset(&signals_);
  sigaddset(&signals_, SIGINT);
  sigaddset(&signals_, SIGTERM);
  struct sigaction hangUp{};
  ::sigaction(SIGHUP, nullptr, &hangUp);
  if (hangUp.sa_handler != SIG_IGN) sigaddset(&signals_, SIGHUP);  // Not under nohup.
  ::pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  // Ctrl-C also ends the `tee` in `weft train 2>&1 | tee`, and the checkpoint must still be saved.
  std::signal(SIGPIPE, SIG_IGN);
  // Were it inherited as ignored, the workers' exit statuses would be lost.
  std::signal(SIGCHLD, SIG_DFL);
}

template <typename Target>
void JobWatcher::passOnSignal(Target& job, ProgressLine& progress) {
  const int signal = ::sigtimedwait(&signals_, nullptr, &kMoment);
  if (signal < 0) return;
  const auto now = std::chrono::steady_clock::now();
  if (!firstSignal_) {
    firstSignal_ = now;
    job.requestStop();
    progress.note("Stopping at the next step. Press Ctrl-C again to kill the job.");
  } else if (signal == SIGINT && now - *firstSignal_ > kSameRequest) {
    job.kill();
  }
}

SessionStatus JobWatcher::watch(Session& session, const std::string& heading) {
  ProgressLine progress;
  if (interrupted()) session.requestStop();
  for (std::size_t warned = 0;;) {
    passOnSignal(session, progress);
    SessionStatus status = session.status();
    for (; warned < status.warnings.size(); ++warned) progress.note("warning: " + status.warnings[warned]);
    if (status.ended()) return status;
    progress.show(heading + progressText(status));
  }
}

ControllerState JobWatcher::watch(JobController& controller) {
  ProgressLine progress;
  while (true) {
    passOnSignal(controller, progress);
    ControllerState state = controller.state();
    if (state.phase == ControllerPhase::Idle) return state;
    progress.show(state.activity);
  }
}

}  // namespace weft

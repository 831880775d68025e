#include "profiler/session/step_progress.h"

#include <fmt/core.h>

#include <algorithm>
#include "profiler/analysis/counted.h"

namespace weft {
namespace {

constexpr std::size_t kStepsAveraged = 10, kWarningsKept = 20;

}  // namespace

void addWarning(SessionStatus& status, std::string warning) {
  if (status.warnings.size() < kWarningsKept && std::ranges::count(status.warnings, warning) == 0)
    status.warnings.push_back(std::move(warning));
}

std::string stepsDoneText(const SessionStatus& status) {
  return fmt::format("{} of {} steps done", status.nextStep, status.totalSteps);
}

std::string triedText(int steps) { return "Tried " + counted(steps, "step"); }

void StepProgress::take(const Collector::News& news, SessionStatus& status) {
  for (const LogRow& log : news.logs)
    if (log.level == "warning") addWarning(status, log.message);
  if (!news.checkpoints.empty()) {
    status.checkpoint = news.checkpoints.back().folder;
    status.checkpointStep = news.checkpoints.back().nextStep;
  }
  if (news.validationLoss) status.validationLoss = news.validationLoss;
  if (news.steps.empty()) return;

  recentSteps_.insert(recentSteps_.end(), news.steps.begin(), news.steps.end());
  while (recentSteps_.size() > kStepsAveraged) recentSteps_.pop_front();
  double seconds = 0, tokens = 0;
  for (const StepRow& step : recentSteps_) {
    seconds += 1e-9 * static_cast<double>(step.durNs());
    tokens += static_cast<double>(step.tokens);
  }
  status.stepSeconds = seconds / static_cast<double>(recentSteps_.size());
  status.tokensPerSecond = seconds > 0 ? tokens / seconds : 0;
  status.nextStep = news.steps.back().step + 1;
  status.loss = news.steps.back().loss;
  if (status.state == SessionState::Running) status.activity = stepsDoneText(status);
}

}  // namespace weft

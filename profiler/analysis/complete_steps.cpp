#include "profiler/analysis/complete_steps.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

namespace weft {
namespace {

bool spoils(const LossRow& loss, const StepRow& step) {
  // The device runs behind the host, so the last step of a window reaches into the pause that follows it.
  const std::int64_t overlapNs = std::min(loss.endNs, step.endNs) - std::max(loss.startNs, step.startNs);
  return loss.records != 0 || overlapNs > step.durNs() / 2;
}

}  // namespace

bool CompleteSteps::contains(std::int64_t step) const {
  return std::ranges::binary_search(steps, step, {}, &StepRow::step);
}

std::string CompleteSteps::warning() const {
  constexpr std::size_t kListed = 6;
  if (leftOut.empty()) return {};
  std::string listed =
      fmt::format("{}", fmt::join(std::span(leftOut).first(std::min(leftOut.size(), kListed)), ", "));
  if (leftOut.size() > kListed) listed += fmt::format(" and {} more", leftOut.size() - kListed);
  const std::string effect = steps.empty()
                                 ? "the idle time is unknown"
                                 : fmt::format("idle time and findings come from the other {}", steps.size());
  const bool one = leftOut.size() == 1;
  return fmt::format("{} {} {} records ({}), so {}.", one ? "Step" : "Steps", listed, one ? "lacks" : "lack",
                     reason, effect);
}

CompleteSteps completeStepsOf(const std::vector<StepRow>& steps, const std::vector<LossRow>& losses) {
  CompleteSteps complete;
  complete.steps.reserve(steps.size());
  std::vector<bool> spoiled(steps.size());
  for (const LossRow& loss : losses) {
    auto step = std::ranges::upper_bound(steps, loss.startNs, {}, &StepRow::endNs);
    for (; step != steps.end() && step->startNs < loss.endNs; ++step) {
      if (!spoils(loss, *step)) continue;
      spoiled[step - steps.begin()] = true;
      if (complete.reason.empty()) complete.reason = fmt::format("rank {}: {}", loss.rank, loss.reason);
    }
  }
  if (complete.reason.ends_with('.')) complete.reason.pop_back();
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const StepRow& step = steps[index];
    if (spoiled[index]) {
      complete.leftOut.push_back(step.step);
      continue;
    }
    if (index == 0 || spoiled[index - 1]) complete.ranges.push_back({step.step, step.step});
    complete.ranges.back().last = step.step;
    complete.steps.push_back(step);
  }
  return complete;
}

}  // namespace weft

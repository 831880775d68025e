#include "profiler/analysis/trace/kernel_steps.h"

namespace weft {

StepRow foreignStep(std::int64_t step, Interval times) {
  constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
  return {step, times.startNs, times.endNs, kUnknown, kUnknown, kUnknown, -1, -1};
}

std::vector<StepRow> markedSteps(const Trace& trace) {
  std::map<std::int64_t, Interval> extents;
  for (const RankTrace& rank : trace.ranks) {
    std::map<std::int64_t, std::int64_t> stepFrom;
    for (const auto& [step, mark] : rank.stepMarks) {
      Interval& extent = extents.try_emplace(step, mark).first->second;
      extent = {std::min(extent.startNs, mark.startNs), std::max(extent.endNs, mark.endNs)};
      stepFrom[mark.startNs] = step;
    }
    for (const TraceWork& work : rank.work) {
      const auto after = stepFrom.upper_bound(work.launchNs);
      if (after == stepFrom.begin()) continue;
      const std::int64_t step = std::prev(after)->second;
      if (work.launchNs <= rank.stepMarks.at(step).endNs)
        extents[step].endNs = std::max(extents[step].endNs, work.endNs);
    }
  }
  std::vector<StepRow> steps;
  for (auto [step, extent] : extents) {
    if (std::ranges::all_of(trace.ranks, [times = extent](const RankTrace& rank) {
          return rank.paused.lengthIn(times) > (times.endNs - times.startNs) / 2;
        }))
      continue;
    if (!steps.empty() && (step == steps.back().step + 1 || extent.startNs < steps.back().endNs))
      extent.startNs = steps.back().endNs;
    steps.push_back(foreignStep(step, {extent.startNs, std::max(extent.startNs, extent.endNs)}));
  }
  return steps;
}

std::vector<StepRow> slicesOf(const StepRow& step, const Trace& trace) {
  constexpr std::int64_t kWorkInASlice = 50'000;
  std::int64_t work = 0;
  for (const RankTrace& rank : trace.ranks)
    work += std::ranges::lower_bound(rank.work, step.endNs, {}, &TraceWork::startNs) -
            std::ranges::lower_bound(rank.work, step.startNs, {}, &TraceWork::startNs);
  const std::int64_t count = 1 + work / kWorkInASlice;
  std::vector<StepRow> slices(static_cast<std::size_t>(count), step);
  for (std::int64_t index = 1; index < count; ++index)
    slices[index - 1].endNs = slices[index].startNs = step.startNs + step.durNs() / count * index;
  return slices;
}

}  // namespace weft

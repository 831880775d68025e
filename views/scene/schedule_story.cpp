#include "views/scene/schedule_story.h"

#include <fmt/format.h>

#include <algorithm>

#include "views/scene/activities.h"
#include "views/scene/figures.h"

namespace weft {
namespace {

constexpr std::size_t kMostListed = 4;

std::string timeText(std::int64_t ns) { return durationText(static_cast<double>(ns)); }

/// "a (3 ms), b (2 ms) and 4 more", longest first.
std::string longestText(std::vector<std::pair<std::string, std::int64_t>> times) {
  std::ranges::stable_sort(times, {}, [](const auto& time) { return -time.second; });
  std::vector<std::string> parts;
  for (std::size_t index = 0; index < std::min(times.size(), kMostListed); ++index)
    parts.push_back(fmt::format("{} ({})", times[index].first, timeText(times[index].second)));
  return fmt::format(
      "{}{}", fmt::join(parts, ", "),
      times.size() > kMostListed ? fmt::format(" and {} more", times.size() - kMostListed) : "");
}

std::string waitText(const SpanRow& wait) {
  std::string text = fmt::format("It stood in “{}”", shortName(wait.name));
  if (wait.microbatch >= 0) text += fmt::format(" for microbatch {}", wait.microbatch);
  if (wait.peer >= 0) text += fmt::format(", with rank {}", wait.peer);
  if (wait.bytes > 0) text += ", " + bytesText(static_cast<double>(wait.bytes));
  return text + ".";
}

std::string blameText(const Bubble& bubble) {
  const IdleRow& idle = bubble.idle;
  const std::string who = idle.peer >= 0 ? fmt::format("Rank {}", idle.peer) : "It";
  switch (idle.cause) {
    case IdleCause::Transfer: return "Every rank had arrived, so this is the time that the bytes took.";
    case IdleCause::DataLoading: return who + " was waiting for its loader.";
    case IdleCause::Checkpoint: return who + " was busy with a checkpoint.";
    case IdleCause::Host: return "The host had given it nothing to compute.";
    case IdleCause::Unknown: return "The run's records do not say why.";
    default: break;
  }
  if (bubble.blockers.empty()) return who + " had yet to arrive, and computed nothing meanwhile.";
  std::vector<std::pair<std::string, std::int64_t>> times;
  for (const SpanRow& action : bubble.blockers)
    times.emplace_back(actionText(action),
                       std::min(action.startNs + action.durNs, idle.startNs + idle.durNs) -
                           std::max(action.startNs, idle.startNs));
  const bool further = bubble.wait && bubble.wait->peer >= 0 && bubble.wait->peer != idle.peer;
  return fmt::format("{}rank {}, which meanwhile ran {}.",
                     further ? "That rank in turn waited for " : "It waited for ", idle.peer,
                     longestText(std::move(times)));
}

}  // namespace

std::string actionText(const SpanRow& action) {
  return shortName(action.name) + (action.microbatch >= 0 ? fmt::format(" {}", action.microbatch) : "");
}

Story storyOf(const Bubble& bubble) {
  const IdleRow& idle = bubble.idle;
  Story story{
      fmt::format("Rank {} was idle for {}: {}", idle.rank, timeText(idle.durNs), describe(idle.cause))};
  if (bubble.wait) story.lines.push_back(waitText(*bubble.wait));
  story.lines.push_back(blameText(bubble));
  return story;
}

std::vector<const SpanRow*> journeyOf(const StepSchedule& schedule, int pipeline) {
  std::vector<const SpanRow*> journey;
  for (const ScheduleRow& row : schedule.rows)
    for (const std::size_t index : row.followed)
      if (row.pipeline == pipeline && workNamed(row.actions[index].name) <= Work::Backward)
        journey.push_back(&row.actions[index]);
  std::ranges::stable_sort(journey, {}, &SpanRow::startNs);
  return journey;
}

Story microbatchStoryOf(const StepSchedule& schedule, int microbatch) {
  std::vector<const SpanRow*> journey;
  int replica = 0;
  for (int index = 0; index < schedule.shown && journey.empty(); ++index) {
    journey = journeyOf(schedule, schedule.firstShown + index);
    replica = schedule.pipelines[schedule.firstShown + index].replica;
  }
  if (journey.empty()) return {fmt::format("Step {} has no microbatch {}", schedule.step.step, microbatch)};
  std::int64_t forwardNs = 0, backwardNs = 0;
  for (const SpanRow* action : journey)
    (workNamed(action->name) == Work::Forward ? forwardNs : backwardNs) += action->durNs;
  const std::int64_t allNs = journey.back()->startNs + journey.back()->durNs - journey.front()->startNs;
  Story story{fmt::format("Microbatch {}{} took {} from its first forward to its last backward", microbatch,
                          schedule.pipelines.back().replica > 0 ? fmt::format(" of replica {}", replica) : "",
                          timeText(allNs))};
  story.lines.push_back(fmt::format("{} forward, {} backward, and {} queued or on its way between stages.",
                                    timeText(forwardNs), timeText(backwardNs),
                                    timeText(allNs - forwardNs - backwardNs)));
  std::vector<int> encoders;
  for (const ScheduleRow& row : schedule.rows)
    if (std::ranges::any_of(
            row.followed, [&row](std::size_t index) { return !encoderOf(row.actions[index].name).empty(); }))
      encoders.push_back(row.rank);
  std::ranges::sort(encoders);
  if (!encoders.empty()) story.lines.push_back("Its media were encoded on " + ranksText(encoders) + ".");
  return story;
}

Story idleStoryOf(const StepSchedule& schedule) {
  std::map<IdleCause, std::int64_t> causes;
  for (const ScheduleRow& row : schedule.rows)
    for (const IdleRow& idle : row.idle) causes[idle.cause] += idle.durNs;
  std::vector<std::pair<std::string, std::int64_t>> times;
  std::int64_t allNs = 0;
  for (const auto& [cause, ns] : causes) {
    times.emplace_back(describe(cause), ns / std::ssize(schedule.rows));
    allNs += ns;
  }
  const double meanNs = static_cast<double>(allNs) / static_cast<double>(schedule.rows.size());
  Story story{fmt::format("On average these ranks are idle for {}, {} of the step", durationText(meanNs),
                          percentText(meanNs / static_cast<double>(schedule.step.durNs())))};
  std::ranges::stable_sort(times, {}, [](const auto& time) { return -time.second; });
  for (const auto& [cause, ns] : times)
    if (100 * static_cast<double>(ns) >= meanNs)
      story.lines.push_back(fmt::format("{}: {}", cause, timeText(ns)));
  return story;
}

}  // namespace weft

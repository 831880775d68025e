#pragma once
#include "profiler/analysis/step_schedule.h"

namespace weft {

/// "forward 3", "encode vision 4" or "update"
std::string actionText(const SpanRow& action);

/// A heading, and sentences to go under it.
struct Story {
  std::string heading;
  std::vector<std::string> lines;
};

/// What a bubble waited for.
Story storyOf(const Bubble& bubble);
/// Where the followed microbatch spent its time.
Story microbatchStoryOf(const StepSchedule& schedule, int microbatch);
/// The idle time of the rows, by cause.
Story idleStoryOf(const StepSchedule& schedule);

/// The followed microbatch's forwards and backwards in one pipeline, in time order.
std::vector<const SpanRow*> journeyOf(const StepSchedule& schedule, int pipeline);

}  // namespace weft

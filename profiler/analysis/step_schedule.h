#pragma once
#include "storage/run/run_reader.h"

namespace weft {

/// What one rank did in a step.
struct ScheduleRow {
  int rank = 0, stage = -1;
  int pipeline = 0;              ///< Index into StepSchedule::pipelines.
  std::vector<SpanRow> actions;  ///< Its compute, in time order.
  std::vector<IdleRow> idle;
  std::vector<std::size_t> followed;  ///< The actions that work on the followed microbatch.
};

struct PipelineLoad {
  std::vector<int> ranks;
  int replica = 0;
  double computeNs = 0;  ///< Of its mean rank.
};

/// An idle interval, and what it waited for.
struct Bubble {
  IdleRow idle;
  std::optional<SpanRow> wait;    ///< What its own rank stood still in.
  std::vector<SpanRow> blockers;  ///< What the rank that it waited for computed meanwhile, in time order.
};

struct StepSchedule {
  StepRow step;
  std::vector<PipelineLoad> pipelines;  ///< All of the run's; none if it has no schedule.
  int firstShown = 0, shown = 0;        ///< The pipelines that have all their ranks in `rows`.
  std::vector<ScheduleRow> rows;        ///< Those pipelines, then the other ranks that the request involves.
  std::optional<Bubble> bubble;
};

struct ScheduleRequest {
  std::int64_t step = 0;
  /// Where not all pipelines fit, the one of the first of these is shown, or else the busiest.
  std::vector<int> ranks;
  int microbatch = -1;  ///< To follow.
  /// If the first of `ranks` was idle from one of these times to the other, that bubble is explained.
  std::optional<std::pair<std::int64_t, std::int64_t>> bubbleNs;
};

/// Costs what a few pipelines did in one step, however large the run. Expects a finished step.
StepSchedule scheduleOf(const RunReader& run, const ScheduleRequest& request);

}  // namespace weft

#pragma once
#include "profiler/analysis/activity.h"
#include "profiler/analysis/replay/replay_graph.h"
#include "profiler/analysis/trace/rank_trace.h"

namespace weft {

/// One step of a timeline of operations, in the format of ByteDance's StragglerAnalysis: a synchronized
/// operation starts when its last member did, and the wait before that is not recorded.
struct OperationStep {
  struct Operation : Interval {
    std::string_view name;
    bool computes = false;
    int microbatch = -1;
    std::int64_t sequence = 0;
  };
  /// Operations with the same key take place together.
  struct GroupKey {
    std::string_view name;
    std::int64_t sequence = 0;
    int stage = -1, replica = -1;
    auto operator<=>(const GroupKey&) const = default;
  };

  StepRow step;
  std::vector<std::vector<Operation>> ranks;  ///< As in Trace::ranks, each by start.
};

std::vector<OperationStep> operationStepsOf(const Trace& trace);

/// Nothing for an operation that involves no other rank.
std::optional<OperationStep::GroupKey> groupOf(const OperationStep::Operation& operation,
                                               const RankTrace& rank);

/// "forward-compute" is "forward", as in the engine.
std::string_view computeName(std::string_view operation);

/// Fills each gap in a rank's compute with a wait for the operation that ended it.
std::vector<RankActivity> activitiesOf(const OperationStep& step, const Trace& trace);

/// The dependencies of Megatron-LM's 1F1B schedule. Ideal lengths are over all the steps: the mean for
/// compute, and the median for communication.
std::vector<ReplayStep> replaysOf(const std::vector<OperationStep>& steps, const Trace& trace);

}  // namespace weft

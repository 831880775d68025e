#pragma once
#include "profiler/analysis/idle_causes.h"
#include "storage/run/run_writer.h"

namespace weft {

/// Walks back from the rank that worked last, and crosses to the rank to blame wherever one waited.
/// The pieces are in time order and cover the step.
std::vector<CriticalRow> criticalPathOf(const StepRow& step, std::span<const RankAccount> accounts);

/// Writes accounts and, if their clocks are `aligned`, their critical path. Account i is of rank
/// `rankIds[i]`. A long step may come in slices.
void writeAccounts(RunWriter& writer, const StepRow& slice, std::span<const RankAccount> accounts,
                   std::span<const int> rankIds, bool aligned = true);

}  // namespace weft

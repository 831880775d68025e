#pragma once
#include <vector>

#include "engine/plan/action.h"
#include "engine/plan/job_check.h"

namespace weft {

/// Proves that the ranks' plans fit together, or throws std::runtime_error naming the ranks and actions.
///
/// It plays them under rules at least as strict as NCCL's: nothing is buffered, a rank stands still at each
/// collective and each group of sends and receives until the other side gets there, and messages between two
/// ranks pair up in order, without tags. Plans that finish this way also finish with any overlap.
PlanFacts checkPlans(const RankGrid& grid, const std::vector<RankPlan>& plans);

}  // namespace weft

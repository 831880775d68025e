#pragma once
#include "engine/plan/assignment.h"

namespace weft {

/// Chooses the ranks of each item: unit by unit, within the reordering group of its home. Long items are
/// split over a sequence group, and short ones fill up what is left.
void balanceEncoders(const JobPlan& plan, Assignment& assignment);

}  // namespace weft

#include "engine/plan/job_check.h"

#include "engine/plan/plan_check.h"
#include "engine/plan/step_plan.h"

namespace weft {

std::vector<RankPlace> rankMap(const Job& job) {
  const RankGrid grid(job.layout);
  std::vector<RankPlace> places;
  for (int rank = 0; rank < grid.ranks(); ++rank) {
    RankPlace& place = places.emplace_back(RankPlace{.rank = rank, .node = grid.nodeOf(rank)});
    if (!job.encoders.empty() && grid.encoderRanks().contains(rank))
      place.encoderGroup = static_cast<int>(rank - grid.encoderRanks().begin) / job.layout.encoder.sp;
    if (!grid.runsLlm(rank)) continue;
    const Coordinates at = grid.coordinatesOf(rank);
    place.stage = at.stage;
    place.dp = at.dp;
    place.cp = at.cp;
    place.tp = at.tp;
    place.ep = grid.expertIndexOf(rank);
    for (int part = 0; part < grid.parts(); ++part) {
      if (grid.stageOfPart(part) != at.stage) continue;
      const IndexRange layers = layersOfPart(job, part);
      for (auto layer = layers.begin; layer < layers.end; ++layer)
        place.layers.push_back(static_cast<int>(layer));
    }
  }
  return places;
}

PlanFacts checkStep(const Job& job, const StepSamples& samples) {
  const JobPlan plan(job);
  return checkPlans(plan.grid, StepPlan(plan, samples).actionsOfAllRanks());
}

}  // namespace weft

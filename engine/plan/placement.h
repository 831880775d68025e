#pragma once
#include <algorithm>
#include <span>
#include <vector>

#include "engine/job/job.h"
#include "engine/plan/task.h"

namespace weft {

/// The LLM's schedule with encoder work in it.
struct JointPipeline {
  TaskRows rows;
  std::vector<Unit> units;  ///< They cover the microbatches in order; none if the job has no encoder.
  bool lockStep = false;    ///< An encoder sequence group spans stages, so they encode at the same moment.

  int unitOfMicrobatch(int microbatch) const {
    return static_cast<int>(std::ranges::lower_bound(units, microbatch, {}, &Unit::lastMicrobatch) -
                            units.begin());
  }
};

/// `mediaTokens` has each microbatch's, summed over the replicas. Without it, they are taken to be all media.
JointPipeline placeEncoders(const Job& job, std::span<const std::int64_t> mediaTokens = {});

/// The most units whose encoder activations any row holds at once.
int peakLiveUnits(const JointPipeline& pipeline);

}  // namespace weft

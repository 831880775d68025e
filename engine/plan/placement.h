#pragma once
#include <vector>

#include "engine/job/job.h"
#include "engine/plan/task.h"

namespace weft {

/// The LLM's schedule with encoder work in it. It is the same for every step.
struct JointPipeline {
  TaskRows rows;
  std::vector<Unit> units;  ///< They cover the microbatches in order; none if the job has no encoder.
  bool lockStep = false;    ///< An encoder sequence group spans stages, so they encode at the same moment.
};

JointPipeline placeEncoders(const Job& job);

/// The most units whose encoder activations any row holds at once.
int peakLiveUnits(const JointPipeline& pipeline);

}  // namespace weft

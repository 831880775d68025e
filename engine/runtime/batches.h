#pragma once
#include "engine/runtime/rank_model.h"
#include "engine/runtime/step_data.h"

namespace weft {

// These put a rank's share of a step on its device.

Microbatch makeMicrobatch(const StepData& data, int rank, int microbatch, const RankModel& model);
EncoderBatch makeEncoderBatch(const StepData& data, int rank, const EncoderInput& input,
                              const RankModel& model);

}  // namespace weft

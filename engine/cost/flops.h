#pragma once
#include <cstdint>

#include "engine/job/job.h"

namespace weft {

/// Forward FLOPs; the backward pass takes twice as many. Whole numbers, so that all ranks plan alike.
/// A step of a large model on long sequences has more than 64 bits hold.
__extension__ using Cost = __int128;

/// One decoder layer on one sample. Only the causal half of attention counts.
Cost layerCost(const LlmConfig& llm, std::int64_t tokens);
Cost headCost(const LlmConfig& llm, std::int64_t tokens);
Cost llmCost(const LlmConfig& llm, std::int64_t tokens);
/// An encoder and its projector on one picture or clip.
Cost encoderCost(const EncoderConfig& encoder, const LlmConfig& llm, std::int64_t positions);

}  // namespace weft

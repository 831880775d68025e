#pragma once
#include "engine/job/job.h"
#include "engine/model/attention.h"
#include "engine/model/encoder_registry.h"
#include "engine/model/layers.h"

namespace weft {

/// Rows of input from any number of pictures or clips. Long ones may be here only in part.
struct EncoderBatch {
  Tensor rows;  ///< [n, inputFeatures] in the job's precision; pixels are scaled to [-1, 1].
  Tensor y, x;  ///< Each row's GridPoint.
  Attention attend;
};

/// A kind of encoder. To be splittable it must mix rows only through `attend`, and call that once for each of
/// its config's `layers`, with the config's `heads` and `hidden`.
class Encoder {
public:
  virtual ~Encoder() = default;
  /// [n, hidden]
  virtual Tensor operator()(const EncoderBatch& batch) const = 0;
};

/// Pre-norm transformer layers and a last norm: the body of most encoders.
class EncoderLayers {
public:
  EncoderLayers(const EncoderConfig& config, const WeightScope& scope);
  Tensor operator()(Tensor hidden, const Attention& attend, const Rotary* rotary = nullptr) const;

private:
  struct Layer {
    LayerNorm firstNorm;
    Linear queryKeyValue, output;
    LayerNorm secondNorm;
    Linear up, down;
  };
  std::int64_t heads_, headSize_;
  std::vector<Layer> layers_;
  LayerNorm norm_;
};

/// Joins each `merge` rows of an encoder's output into one token for the LLM.
class Projector {
public:
  Projector(const EncoderConfig& config, const LlmConfig& llm, const WeightScope& scope);
  Tensor operator()(const Tensor& encoded) const;

private:
  std::int64_t merge_;
  Linear first_, second_;
};

}  // namespace weft

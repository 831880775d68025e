#include "engine/model/encoder.h"

namespace weft {

EncoderLayers::EncoderLayers(const EncoderConfig& config, const WeightScope& scope)
    : heads_(config.heads), headSize_(config.hidden / config.heads), norm_(scope / "norm", config.hidden) {
  const std::int64_t hidden = config.hidden;
  for (int index = 0; index < config.layers; ++index) {
    const WeightScope layer = scope / "layers" / std::to_string(index);
    layers_.push_back({{layer / "norm1", hidden},
                       {layer / "qkv", hidden, 3 * hidden, /*withBias=*/false},
                       {layer / "out", hidden, hidden},
                       {layer / "norm2", hidden},
                       {layer / "fc1", hidden, config.ffn},
                       {layer / "fc2", config.ffn, hidden}});
  }
}

Tensor EncoderLayers::operator()(Tensor hidden, const Attention& attend, const Rotary* rotary) const {
  for (const Layer& layer : layers_) {
    std::vector<Tensor> parts =
        layer.queryKeyValue(layer.firstNorm(hidden)).unflatten(1, {3, heads_, headSize_}).unbind(1);
    if (rotary != nullptr) parts = {(*rotary)(parts[0]), (*rotary)(parts[1]), parts[2].contiguous()};
    hidden = hidden + layer.output(attend(parts[0], parts[1], parts[2]).flatten(1));
    hidden = hidden + layer.down(at::gelu(layer.up(layer.secondNorm(hidden))));
  }
  return norm_(hidden);
}

Projector::Projector(const EncoderConfig& config, const LlmConfig& llm, const WeightScope& scope)
    : merge_(config.merge),
      first_(scope / "fc1", merge_ * config.hidden, llm.hidden),
      second_(scope / "fc2", llm.hidden, llm.hidden) {}

Tensor Projector::operator()(const Tensor& encoded) const {
  return second_(at::gelu(first_(encoded.reshape({encoded.size(0) / merge_, merge_ * encoded.size(1)}))));
}

}  // namespace weft

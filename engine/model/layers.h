#pragma once
#include "engine/model/weights.h"

namespace weft {

/// input [n, in] · weight [out, in]ᵀ + bias. The weight's gradient is WeightWork, so a schedule can defer it.
Tensor linear(const Tensor& input, const Parameter& weight, const Parameter& bias = {});
/// Has `weight`'s gradient grow by outputGradientᵀ · input.
void addLinearGradient(const Parameter& weight, const Tensor& outputGradient, const Tensor& input);

Tensor rmsNorm(const Tensor& input, const Parameter& scale, double eps);

struct Linear {
  Linear(const WeightScope& scope, std::int64_t inputs, std::int64_t outputs, bool withBias = true);
  Tensor operator()(const Tensor& input) const { return linear(input, weight, bias); }

  Parameter weight, bias;
};

struct LayerNorm {
  LayerNorm(const WeightScope& scope, std::int64_t width);
  Tensor operator()(const Tensor& input) const;

  Parameter scale, bias;
};

/// down(silu(gate(x)) · up(x)), with gate and up as one matrix.
struct GatedMlp {
  GatedMlp(WeightStore& store, const std::string& prefix);
  Tensor operator()(const Tensor& input) const;

  Parameter gateAndUp, down;
};

/// Rotary position embedding: value i of a head turns with value i + headSize/2.
class Rotary {
public:
  /// `angles` is [n, headSize/2], in fp32.
  Rotary(const Tensor& angles, at::ScalarType dtype);
  /// [n, heads, headSize]
  Tensor operator()(const Tensor& heads) const;

private:
  Tensor cos_, signedSin_;
};

/// position · base^(-i/count) for i below `count`, as [n, count].
Tensor positionAngles(const Tensor& positions, std::int64_t count, double base);

}  // namespace weft

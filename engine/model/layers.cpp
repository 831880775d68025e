#include "engine/model/layers.h"

#include "engine/model/gradient.h"

namespace weft {

void addLinearGradient(const Parameter& weight, const Tensor& outputGradient, const Tensor& input) {
  weight.addGradient([outputGradient, input](const Tensor& sum) {
    if (input.scalar_type() == at::kFloat) {
      sum.addmm_(outputGradient.t(), input);
    } else {
      sum.add_(outputGradient.t().mm(input));
    }
  });
}

Tensor linear(const Tensor& input, const Parameter& weight, const Parameter& bias) {
  const Tensor values = input.detach();
  const Tensor output = at::linear(values, weight.value(), bias.defined() ? bias.value() : Tensor());
  return withBackward(output, {input}, [=, wanted = input.requires_grad()](const Tensor& gradient) {
    addLinearGradient(weight, gradient, values);
    if (bias.defined())
      bias.addGradient([gradient](const Tensor& sum) { sum.add_(gradient.sum(0, false, at::kFloat)); });
    return std::vector{wanted ? gradient.mm(weight.value()) : Tensor()};
  });
}

Tensor rmsNorm(const Tensor& input, const Parameter& scale, double eps) {
  // Fused kernels need not accept an empty batch, which a rank's slice can be.
  if (input.size(0) == 0) return input;
  return at::rms_norm(input, {input.size(-1)}, scale.tracked(), eps);
}

Linear::Linear(const WeightScope& scope, std::int64_t inputs, std::int64_t outputs, bool withBias)
    : weight(scope.declare("weight", {outputs, inputs}, kSmallNormal)),
      bias(withBias ? scope.declare("bias", {outputs}, kZeros) : Parameter()) {}

LayerNorm::LayerNorm(const WeightScope& scope, std::int64_t width)
    : scale(scope.declare("weight", {width}, kOnes)), bias(scope.declare("bias", {width}, kZeros)) {}

Tensor LayerNorm::operator()(const Tensor& input) const {
  // A CPU sums the weights' gradients in the input's type, and bf16 is too coarse for a sum over many rows.
  const at::ScalarType type = input.is_cpu() ? at::kFloat : input.scalar_type();
  return at::layer_norm(input.to(type), {input.size(-1)}, scale.tracked().to(type), bias.tracked().to(type))
      .to(input.scalar_type());
}

GatedMlp::GatedMlp(WeightStore& store, const std::string& prefix)
    : gateAndUp(store.find(prefix + "gate_proj.weight", 2)), down(store.find(prefix + "down_proj.weight")) {}

Tensor GatedMlp::operator()(const Tensor& input) const {
  const std::vector<Tensor> halves = linear(input, gateAndUp).chunk(2, 1);
  return linear(at::silu(halves[0]) * halves[1], down);
}

Rotary::Rotary(const Tensor& angles, at::ScalarType dtype) {
  const Tensor cos = angles.cos(), sin = angles.sin();
  cos_ = at::cat({cos, cos}, 1).unsqueeze(1).to(dtype);
  signedSin_ = at::cat({-sin, sin}, 1).unsqueeze(1).to(dtype);
}

Tensor Rotary::operator()(const Tensor& heads) const {
  const auto turn = [cos = cos_, sin = signedSin_](int direction) {
    return [=](const Tensor& values) {
      return (values * cos).addcmul_(values.roll(values.size(2) / 2, 2), sin, direction);
    };
  };
  return withAdjoint(heads, turn(1), turn(-1));
}

Tensor positionAngles(const Tensor& positions, std::int64_t count, double base) {
  const Tensor exponents = at::arange(count, positions.options().dtype(at::kFloat)) / count;
  return at::outer(positions.to(at::kFloat), at::pow(base, exponents).reciprocal());
}

}  // namespace weft

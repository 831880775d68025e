#include "engine/model/gradient.h"

#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/functions/utils.h>

namespace weft {
namespace {

class FunctionNode : public torch::autograd::Node {
public:
  explicit FunctionNode(Backward backward) : backward_(std::move(backward)) {}
  void release_variables() override { backward_ = nullptr; }

protected:
  // NOLINTNEXTLINE(cppcoreguidelines-rvalue-reference-param-not-moved): torch's signature
  std::vector<Tensor> apply(std::vector<Tensor>&& gradients) override { return backward_(gradients.front()); }

private:
  Backward backward_;
};

}  // namespace

Tensor withBackward(const Tensor& output, const std::vector<Tensor>& inputs, Backward backward) {
  if (!at::GradMode::is_enabled()) return output;
  // An alias takes the history, so that a backward pass that holds `output` makes no cycle.
  Tensor result = output.variable_data();
  const auto node = std::make_shared<FunctionNode>(std::move(backward));
  node->set_next_edges(torch::autograd::collect_next_edges(inputs));
  torch::autograd::set_history(result, node);
  return result;
}

Tensor withAdjoint(const Tensor& input, const TensorFunction& forward, TensorFunction adjoint) {
  return withBackward(
      forward(input.detach()), {input},
      [adjoint = std::move(adjoint)](const Tensor& gradient) { return std::vector{adjoint(gradient)}; });
}

Tensor recomputed(const TensorFunction& function, const Tensor& input) {
  const auto forgetful = [&](const Tensor& values) {
    const at::NoGradGuard off;
    return function(values);
  };
  return withAdjoint(input, forgetful, [function, kept = input.detach()](const Tensor& gradient) {
    return Tape(function, kept).backward(gradient);
  });
}

Tape::Tape(const TensorFunction& function, const Tensor& input) {
  const at::AutoGradMode on(true);
  if (input.defined()) input_ = input.detach().requires_grad_();
  output_ = function(input_);
}

Tensor Tape::backward(const Tensor& gradient) {
  torch::autograd::backward({std::exchange(output_, {})}, {gradient});
  const Tensor input = std::exchange(input_, {});
  return input.defined() ? input.grad() : Tensor();
}

}  // namespace weft

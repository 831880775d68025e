#pragma once
#include "engine/model/torch_api.h"

namespace weft {

using TensorFunction = std::function<Tensor(const Tensor&)>;
/// From the output's gradient to those of the inputs; undefined where an input needs none.
using Backward = std::function<std::vector<Tensor>(const Tensor&)>;

/// Gives `output`, computed from `inputs` outside autograd, a backward pass. That runs even if no input wants
/// a gradient, as weights take theirs from inside it. Does nothing while gradients are off.
Tensor withBackward(const Tensor& output, const std::vector<Tensor>& inputs, Backward backward);

/// A linear map whose backward pass is `adjoint`.
Tensor withAdjoint(const Tensor& input, const TensorFunction& forward, TensorFunction adjoint);

/// `function(input)`, keeping only the input, and running the function again for the backward pass.
Tensor recomputed(const TensorFunction& function, const Tensor& input);

/// One call of a function, kept for a backward pass of its own.
class Tape {
public:
  /// `input` may be undefined.
  Tape(const TensorFunction& function, const Tensor& input);

  Tensor output() const { return output_.detach(); }
  /// Returns the input's gradient. The activations are freed.
  Tensor backward(const Tensor& gradient);

private:
  Tensor input_, output_;
};

}  // namespace weft

#pragma once
// Products of matrices. They are torch's, except in fp32 on AMD's processors with AVX2 or AVX-512, where
// Weft's are faster.
#include "engine/model/torch_api.h"

namespace weft {

/// left · right + bias, outside autograd. The bias may be undefined.
Tensor product(const Tensor& left, const Tensor& right, const Tensor& bias = {});
/// sum += left · right, where `sum` is fp32.
void addProduct(const Tensor& sum, const Tensor& left, const Tensor& right);

}  // namespace weft

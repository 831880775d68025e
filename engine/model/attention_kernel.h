#pragma once
#include "engine/model/torch_api.h"

namespace weft {

/// Attention within each sample of a packed batch, with no work spent between samples or on padding.
/// Queries are [n, heads, size]; keys and values may have fewer heads. It is outside autograd.
class AttentionKernel {
public:
  struct Inputs {
    Tensor query, key, value;
  };
  struct Result {
    Tensor output;
    Tensor logSumExp;  ///< [n, heads], fp32.
  };
  enum class Method : std::uint8_t {
    Fastest,
    Plain,  ///< Whole score matrices in fp32. GPUs use it for what flash attention does not take, such as
            ///< fp32.
  };

  /// Each sample's rows of queries and of keys; all are above 0, and causal samples have as many of each.
  AttentionKernel(std::vector<std::int64_t> queries, std::vector<std::int64_t> keys, bool causal,
                  at::Device device, Method method = Method::Fastest);

  Result forward(const Inputs& inputs) const;
  /// `result` may be that of a wider attention of which these keys are a part.
  Inputs backward(const Inputs& inputs, const Result& result, const Tensor& gradient) const;

private:
  bool usesCudaFlash(const Tensor& query) const;

  std::vector<std::int64_t> queries_, keys_;
  bool causal_;
  Method method_;
  Tensor queryOffsets_, keyOffsets_;
};

}  // namespace weft

#pragma once
#include "engine/job/job.h"
#include "engine/model/microbatch.h"

namespace weft {

/// A dropless top-k mixture of experts. The experts are dealt to the expert group, and each is cut over the
/// tensor group like a dense feed-forward layer.
///
/// Each sample adds balance_loss · experts · Σ_e f_e·p_e to the loss of each of its targets, where f_e is the
/// share of its choices that went to expert e and p_e its mean probability. No layout can change that.
class Experts {
public:
  Experts(WeightStore& store, const std::string& prefix, const LlmConfig& config, LlmGroups groups);

  /// From this rank's slice of the tokens to a partial sum for all of them.
  Tensor operator()(const Tensor& slice, const Microbatch& batch) const;

private:
  Tensor withBalanceLoss(const Tensor& probabilities, const Tensor& chosen, const Microbatch& batch) const;
  /// `rows` are sorted by expert, with `counts` for each of all experts.
  Tensor runAnywhere(const Tensor& rows, const Tensor& counts) const;
  Tensor runHere(const Tensor& rows, const RowCounts& counts) const;

  const LlmConfig& config_;
  LlmGroups groups_;
  Parameter router_;
  std::vector<GatedMlp> experts_;
};

}  // namespace weft

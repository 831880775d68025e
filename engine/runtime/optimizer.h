#pragma once
#include "engine/runtime/rank_model.h"

namespace weft {

/// A linear warm-up, then a cosine decay. It follows the step's number alone.
double learningRate(const TrainConfig& train, std::int64_t step);

/// AdamW on the values that this rank owns. Matrices decay; norms and biases do not.
class Optimizer {
public:
  Optimizer(RankModel& model, const TrainConfig& train) : model_(model), train_(train) {}

  /// Finishes summing the gradients over the ranks. Returns the squared norm of those that this rank answers
  /// for.
  Tensor finishGradients();
  /// Takes step number `update`, from 1, with the summed gradients times `scale`, and shares the new weights.
  /// Without a scale the weights stay as they are. Clears the gradients.
  void step(std::int64_t update, double rate, std::optional<double> scale);

private:
  void stepBucket(const Bucket& bucket, const Tensor& update, double rate) const;

  RankModel& model_;
  const TrainConfig& train_;
};

}  // namespace weft

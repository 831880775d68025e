#pragma once
#include "engine/model/gradient.h"
#include "engine/runtime/rank_model.h"
#include "engine/runtime/resharder.h"
#include "engine/runtime/step_data.h"

namespace weft {

/// Runs one rank's encoder actions for one step.
class EncoderRunner {
public:
  EncoderRunner(RankModel& model, const StepData& data, int rank, Resharder& resharder, const Device& device)
      : model_(model), data_(data), rank_(rank), resharder_(resharder), device_(device) {}

  void forward(const Action& action);
  void backward(const Action& action);
  /// The most bytes that encoder activations have held at once.
  std::int64_t peakBytes() const { return peakBytes_; }

private:
  struct Pass {
    IndexRange rows;  ///< Among the unit's outputs.
    std::optional<Tape> tape;
    std::int64_t bytes = 0;
  };
  struct UnitState {
    std::map<EncoderInputKey, Pass> passes;  ///< Those still to run backward.
    std::vector<Tensor> outputs;
    std::int64_t rows = 0;
    Tensor gradients;
  };

  Tensor encode(const EncoderInputKey& key) const;
  Tape& record(const EncoderInputKey& key, Pass& pass);

  RankModel& model_;
  const StepData& data_;
  int rank_;
  Resharder& resharder_;
  const Device& device_;
  std::map<int, UnitState> units_;
  std::int64_t liveBytes_ = 0, peakBytes_ = 0;
};

}  // namespace weft

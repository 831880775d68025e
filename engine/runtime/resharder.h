#pragma once
#include "engine/plan/step_plan.h"
#include "engine/runtime/mailbox.h"

namespace weft {

/// Follows a step's reshard pieces on one rank: encoder outputs into the mailbox and out of it into the LLM's
/// embeddings, and gradients the other way.
class Resharder {
public:
  Resharder(const StepPlan& plan, int rank, Mailbox& mailbox) : plan_(plan), rank_(rank), mailbox_(mailbox) {}

  // On an encoder rank.
  void sendOutputs(int unit, const Tensor& outputs);
  Tensor takeOutputGradients(int unit, std::int64_t rows);

  // On the first stage, for each microbatch in order.
  Tensor insertMedia(int microbatch, const Tensor& embeddings);
  /// Returns the gradient of the embeddings before insertMedia.
  Tensor extractMedia(int microbatch, const Tensor& gradient);

private:
  /// Which rows of what arrives for the unit are which of the microbatch's tokens.
  struct Rows {
    Tensor arrived, tokens;
  };
  Rows rowsOf(int microbatch, at::Device device) const;
  /// By receiver: the rows of this rank's outputs that go there.
  std::map<int, std::vector<std::int64_t>> leaving(int unit) const;
  /// By sender: how many rows come from there.
  std::map<int, std::int64_t> arriving(int unit) const;
  const Unit& unitAt(int unit) const { return plan_.pipeline().units[unit]; }
  Task firstForward(int unit) const { return {TaskKind::Forward, 0, unitAt(unit).firstMicrobatch}; }

  const StepPlan& plan_;
  int rank_;
  Mailbox& mailbox_;
  /// Microbatches come in order, so one unit at a time is being used up, and one is being filled.
  Tensor media_, mediaGradients_;
  std::map<int, Rows> inserted_;
};

}  // namespace weft

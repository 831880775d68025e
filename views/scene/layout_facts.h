#pragma once
#include <optional>
#include <string>

#include "engine/job/job.h"
#include "engine/plan/grid.h"

namespace weft {

/// A dimension of the LLM's grid.
enum class GridAxis : std::uint8_t { Pipeline, Data, Tensor, Context, Expert };

/// "stage", "dp", "tp", "cp" or "ep".
const char* wordOf(GridAxis axis);

struct GridFacts {
  std::string shape;
  /// The kinds of group that all stay inside a node, and those that do not. Both are empty on one node.
  std::string insideNodes, acrossNodes;
};

/// What a valid job's layout means for its ranks, in words.
class LayoutFacts {
public:
  explicit LayoutFacts(Job job) : job_(std::move(job)), grid_(job_.layout) {}

  const Job& job() const { return job_; }
  int degreeOf(GridAxis axis) const;
  /// Empty for a rank that does not run the LLM.
  std::optional<int> indexOf(GridAxis axis, int rank) const;
  /// Which group that shares long inputs; empty for a rank that runs no encoder.
  std::optional<int> encoderGroupOf(int rank) const;

  GridFacts llmGrid() const;
  GridFacts encoderGrid() const;
  /// "layers 0–1, 4–5"
  std::string layersOfStage(int stage) const;
  /// The lines of a tooltip.
  std::string describe(int rank) const;

private:
  Job job_;
  RankGrid grid_;
};

}  // namespace weft

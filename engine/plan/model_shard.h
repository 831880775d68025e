#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/job/job.h"
#include "engine/plan/parameter_spec.h"

namespace weft {

enum class BlockKind : std::uint8_t { Embedding, Layer, Head };

/// The unit in which the LLM's weights are gathered and its gradients reduced.
struct BlockSpec {
  BlockKind kind = BlockKind::Layer;
  int layer = -1;
  std::vector<int> gathers;  ///< ZeRO-3 buckets whose weights it needs.
  std::vector<int> reduces;  ///< Buckets whose gradients are complete once its backward pass is.
};

/// What one rank holds of the LLM.
struct ModelShard {
  std::vector<BucketSpec> buckets;
  std::vector<std::vector<BlockSpec>> parts;  ///< By part; empty for parts that are elsewhere.
  /// A tied embedding gets gradients from two parts, so it is reduced only when the step's work is done.
  std::optional<int> tiedBucket;
};

/// The layers of one of the pp·chunks parts.
IndexRange layersOfPart(const Job& job, int part);
ModelShard shardOf(const Job& job, int rank);

/// A bucket, still without parameters, that all encoder ranks hold.
BucketSpec encoderBucket(const Layout& layout, bool trains);

/// "llm.layers.3."
std::string layerPrefix(int layer);

}  // namespace weft

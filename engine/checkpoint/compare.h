#pragma once
#include <filesystem>
#include <string>
#include <vector>

namespace weft {

struct TensorDifference {
  std::string name;
  /// |actual - expected| / |expected| in the Euclidean norm. It is infinite if either has a NaN, lacks the
  /// tensor, or has another shape, and if only the expected tensor is all zeros.
  double relative = 0;
};

/// Compares two folders of tensors, however each is sharded. The result has every tensor of either, in the
/// order of the model: encoders, embedding, layers, head.
std::vector<TensorDifference> compareTensors(const std::filesystem::path& expected,
                                             const std::filesystem::path& actual);

}  // namespace weft

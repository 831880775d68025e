#pragma once
#include <cstdint>
#include <string>
#include <vector>

namespace weft {

enum class TaskKind : std::uint8_t {
  Forward,
  Backward,  ///< Includes the weight gradients, unless the schedule has Weight tasks.
  Weight,
  Encode,
  EncodeBackward,
};

/// Work that all ranks of a row do together. A row is a pipeline stage, or the ranks that only run encoders.
struct Task {
  TaskKind kind = TaskKind::Forward;
  int part = -1, microbatch = -1;  ///< LLM tasks only.
  int unit = -1;                   ///< Encoder tasks only.
  bool operator==(const Task&) const = default;

  bool isEncoderWork() const { return unit >= 0; }
};

/// Each row's tasks in the order in which it runs them.
using TaskRows = std::vector<std::vector<Task>>;

/// Consecutive microbatches, of all replicas, whose pictures and clips are encoded and balanced together.
struct Unit {
  int firstMicrobatch = 0, microbatches = 1;
  bool fillsBubbles = false;  ///< Later stages take more of it, as they start later and finish earlier.
  bool recomputed = false;    ///< It keeps no activations, and is encoded again for its backward pass.

  int lastMicrobatch() const { return firstMicrobatch + microbatches - 1; }
};

/// Such as "2F5" for part 2's forward pass of microbatch 5, and "E1" and "G1" for unit 1's encoder passes.
std::string toString(const Task& task);

}  // namespace weft

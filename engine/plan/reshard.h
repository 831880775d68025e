#pragma once
#include <vector>

#include "engine/plan/assignment.h"

namespace weft {

/// Encoder outputs that go straight from the rank that made them to the first-stage rank that holds their
/// tokens. Gradients come back the same way.
struct ReshardPiece {
  int from = 0, to = 0;
  int microbatch = 0;
  std::int64_t rows = 0;
  std::int64_t fromRow = 0;  ///< Among the unit's outputs on `from`, which are in the order of its items.
  std::int64_t toRow = 0;    ///< Among the microbatch's tokens on `to`.
};

/// Each unit's pieces, sorted by sender and then by receiver.
std::vector<std::vector<ReshardPiece>> reshardPieces(const JobPlan& plan, const Assignment& assignment);

/// Decoded encoder input that goes from an item's home to a rank that encodes it.
struct ReorderPiece {
  int item = 0, from = 0, to = 0;
  std::int64_t offset = 0, bytes = 0;  ///< Within the item's input.
};

/// The pieces that `rank` sends, receives or keeps, in the order of the items.
std::vector<ReorderPiece> reorderPieces(const JobPlan& plan, const Assignment& assignment, int rank);

}  // namespace weft

#pragma once
#include <array>
#include <cstdint>
#include <span>

#include "engine/plan/balance.h"

namespace weft {

/// Bytes that need not move if a piece runs on `rank`, and that stay in a node if it runs beside it.
struct Pull {
  int rank = 0;
  std::int64_t bytes = 0;
};
/// A piece is pulled to where its input is, and to where its output goes.
using Pulls = std::array<Pull, 2>;

/// Where the bins are: bin i is ranks [first + i·width, first + (i+1)·width).
struct BinRanks {
  int first = 0, width = 1, ranksPerNode = 1;
};

struct MovedBytes {
  std::int64_t acrossNodes = 0, acrossRanks = 0;
  auto operator<=>(const MovedBytes&) const = default;
};

MovedBytes movedBytes(std::span<const Pulls> pulls, const BinRanks& ranks, const Partition& partition);

/// Moves fewer bytes, first across nodes and then across ranks, and leaves the loads as they are: it
/// exchanges the contents of bins with equal base loads, and then single pieces of equal cost.
void preferLocal(std::span<const Cost> costs, std::span<const Cost> base, std::span<const Pulls> pulls,
                 const BinRanks& ranks, Partition& partition);

}  // namespace weft

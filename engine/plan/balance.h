#pragma once
#include <cstdint>
#include <span>
#include <vector>

#include "engine/cost/flops.h"

namespace weft {

/// The bin of each piece.
using Partition = std::vector<int>;

/// Gives each piece, the largest first, to the bin with the least load. `base` holds the bins' loads before.
Partition longestFirst(std::span<const Cost> costs, std::span<const Cost> base);

/// Like longestFirst, then improved by moves and swaps, so it is never worse.
Partition balancePieces(std::span<const Cost> costs, std::span<const Cost> base);

/// Evens out `start` while each bin keeps at least one piece and sizes that sum to at most `capacity`.
Partition rebalancePacked(std::span<const Cost> costs, std::span<const int> sizes, int bins, int capacity,
                          const Partition& start);

Cost largestLoad(std::span<const Cost> costs, std::span<const Cost> base, const Partition& partition);

}  // namespace weft

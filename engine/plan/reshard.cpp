#include "engine/plan/reshard.h"

#include <algorithm>

namespace weft {

std::vector<std::vector<ReshardPiece>> reshardPieces(const JobPlan& plan, const Assignment& assignment) {
  std::vector<std::vector<ReshardPiece>> units(assignment.pipeline.units.size());
  for (int rank = 0; rank < plan.grid.ranks(); ++rank) {
    int unit = -1;
    std::int64_t row = 0;
    for (const int index : assignment.itemsOnRank[rank]) {
      const EncoderItem& item = assignment.items[index];
      if (item.unit != unit) row = 0;
      unit = item.unit;
      const int lane = assignment.samples[item.sample].lane;
      const IndexRange made = item.tokensOn(rank).shifted(item.tokens.begin);
      if (made.empty()) continue;
      for (const SequenceCut::Piece& piece : assignment.lanes[lane].cut.piecesOf(made)) {
        const IndexRange shared = overlap(made, piece.tokens);
        units[unit].push_back({.from = rank,
                               .to = plan.grid.rankAt({0, plan.replicaOfLane(lane), piece.cp, piece.tp}),
                               .microbatch = plan.microbatchOfLane(lane),
                               .rows = shared.size(),
                               .fromRow = row + shared.begin - made.begin,
                               .toRow = piece.row + shared.begin - piece.tokens.begin});
      }
      row += made.size();
    }
  }
  for (auto& pieces : units)
    std::ranges::stable_sort(pieces, {},
                             [](const ReshardPiece& piece) { return std::pair(piece.from, piece.to); });
  return units;
}

std::vector<ReorderPiece> reorderPieces(const JobPlan& plan, const Assignment& assignment, int rank) {
  std::vector<ReorderPiece> pieces;
  for (int index = 0; index < std::ssize(assignment.items); ++index) {
    const EncoderItem& item = assignment.items[index];
    const std::int64_t rowBytes = inputRowBytes(plan.job.encoders[item.slot.encoder]);
    for (int to = item.firstRank; to < item.firstRank + item.ranks; ++to) {
      const IndexRange rows = item.positionsOn(to);
      if ((item.home == rank || to == rank) && !rows.empty())
        pieces.push_back({index, item.home, to, rows.begin * rowBytes, rows.size() * rowBytes});
    }
  }
  return pieces;
}

}  // namespace weft

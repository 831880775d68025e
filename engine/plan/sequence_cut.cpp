#include "engine/plan/sequence_cut.h"

#include <algorithm>
#include <numeric>

namespace weft {
namespace {

std::vector<IndexRange> contextRuns(const std::vector<int>& lengths, const Layout& layout, int cp) {
  if (layout.cp == 1 || layout.cpMode == ContextMode::Ulysses)
    return {evenPiece(std::accumulate(lengths.begin(), lengths.end(), std::int64_t{0}), layout.cp, cp)};
  std::vector<IndexRange> runs;
  std::int64_t start = 0;
  for (const int length : lengths) {
    for (const IndexRange piece : ringPieces(length, layout.cp, cp)) runs.push_back(piece.shifted(start));
    start += length;
  }
  return runs;
}

}  // namespace

std::array<IndexRange, 2> ringPieces(std::int64_t length, int ranks, int index) {
  const std::int64_t pieces = 2 * std::int64_t{ranks};
  return {evenPiece(length, pieces, index), evenPiece(length, pieces, pieces - 1 - index)};
}

SequenceCut::SequenceCut(std::vector<int> lengths, const Layout& layout)
    : lengths_(std::move(lengths)), tp_(layout.tp), contextTokens_(layout.cp) {
  for (int cp = 0; cp < layout.cp; ++cp) {
    const std::vector<IndexRange> runs = contextRuns(lengths_, layout, cp);
    for (const IndexRange run : runs) contextTokens_[cp] += run.size();
    const std::int64_t sliceSize = ceilDiv(contextTokens_[cp], tp_);
    std::int64_t local = 0;
    for (IndexRange run : runs) {
      while (!run.empty()) {
        const std::int64_t row = local % sliceSize, count = std::min(run.size(), sliceSize - row);
        pieces_.push_back({{run.begin, run.begin + count}, cp, static_cast<int>(local / sliceSize), row});
        run.begin += count;
        local += count;
      }
    }
  }
  std::ranges::sort(pieces_, {}, [](const Piece& piece) { return piece.tokens.begin; });
}

std::span<const SequenceCut::Piece> SequenceCut::piecesOf(IndexRange tokens) const {
  const auto first = std::ranges::upper_bound(pieces_, tokens.begin, {},
                                              [](const Piece& piece) { return piece.tokens.end; });
  const auto last = std::ranges::lower_bound(first, pieces_.end(), tokens.end, {},
                                             [](const Piece& piece) { return piece.tokens.begin; });
  return {first, last};
}

}  // namespace weft

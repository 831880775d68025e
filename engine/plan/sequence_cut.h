#pragma once
#include <array>
#include <span>
#include <vector>

#include "engine/job/layout.h"
#include "engine/plan/range.h"

namespace weft {

/// The head and the tail piece of a sample that ring rank `index` holds. Pairing them evens out causal work.
std::array<IndexRange, 2> ringPieces(std::int64_t length, int ranks, int index);

/// How one packed sequence is spread over the context ranks, and each one's tokens over its tensor ranks.
class SequenceCut {
public:
  /// Tokens of the sequence that one rank holds side by side.
  struct Piece {
    IndexRange tokens;
    int cp = 0, tp = 0;
    std::int64_t row = 0;  ///< Where the first of them is among that rank's tokens.
  };

  SequenceCut(std::vector<int> lengths, const Layout& layout);

  const std::vector<int>& lengths() const { return lengths_; }
  std::int64_t tokens() const { return pieces_.empty() ? 0 : pieces_.back().tokens.end; }
  std::int64_t contextTokens(int cp) const { return contextTokens_[cp]; }
  /// Which of context rank `cp`'s tokens tensor rank `tp` holds between the layers' halves.
  IndexRange slice(int cp, int tp) const { return paddedPiece(contextTokens_[cp], tp_, tp); }
  /// All pieces, in sequence order. That is also the order in which each rank holds its own.
  const std::vector<Piece>& pieces() const { return pieces_; }
  /// The pieces that hold any of `tokens`.
  std::span<const Piece> piecesOf(IndexRange tokens) const;

private:
  std::vector<int> lengths_;
  int tp_;
  std::vector<std::int64_t> contextTokens_;
  std::vector<Piece> pieces_;
};

}  // namespace weft

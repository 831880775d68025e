#pragma once
#include <algorithm>
#include <cstdint>

namespace weft {

/// The whole numbers in [begin, end).
struct IndexRange {
  std::int64_t begin = 0, end = 0;
  bool operator==(const IndexRange&) const = default;

  std::int64_t size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  bool contains(std::int64_t value) const { return begin <= value && value < end; }
  IndexRange shifted(std::int64_t by) const { return {begin + by, end + by}; }
};

inline IndexRange overlap(IndexRange a, IndexRange b) {
  const std::int64_t begin = std::max(a.begin, b.begin);
  return {begin, std::max(begin, std::min(a.end, b.end))};
}

inline std::int64_t ceilDiv(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

/// Piece `index` of `total` cut into pieces whose sizes differ by at most one.
inline IndexRange evenPiece(std::int64_t total, std::int64_t pieces, std::int64_t index) {
  return {total * index / pieces, total * (index + 1) / pieces};
}

/// Piece `index` of `total` cut into equal pieces of which the last are short, as collectives of equal sizes
/// need.
inline IndexRange paddedPiece(std::int64_t total, std::int64_t pieces, std::int64_t index) {
  const std::int64_t size = ceilDiv(total, pieces);
  return {std::min(total, size * index), std::min(total, size * (index + 1))};
}

}  // namespace weft

#pragma once
#include <bit>
#include <cstdint>

namespace weft {

/// A well-spread hash of two numbers: SplitMix64's finalizer.
inline std::uint64_t mixed(std::uint64_t key, std::uint64_t value) {
  std::uint64_t x = key + (value + 1) * 0x9E3779B97F4A7C15;
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

/// Where `position` goes in the permutation of 0 to `count` - 1 that `key` picks. It needs no table: a
/// Feistel network permutes the next power of four, and is applied again until the result is in range.
inline std::uint64_t shuffled(std::uint64_t position, std::uint64_t count, std::uint64_t key) {
  constexpr int kRounds = 6;
  const int half = static_cast<int>(std::bit_width(count) + 1) / 2;
  const std::uint64_t mask = (std::uint64_t{1} << half) - 1;
  do {
    for (int round = 0; round < kRounds; ++round) {
      const std::uint64_t low = position & mask;
      position = low << half | ((position >> half ^ mixed(key, low * kRounds + round)) & mask);
    }
  } while (position >= count);
  return position;
}

}  // namespace weft

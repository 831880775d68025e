#pragma once
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <vector>

namespace weft {

/// The median of some times, and their median distance from it.
struct Scatter {
  std::int64_t middleNs = 0, scatterNs = 0;
};

/// Expects at least one. It stays in integers: a clock's offset may be as large as a time.
inline Scatter scatterOf(std::vector<std::int64_t> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  const std::int64_t middleNs = *middle;
  for (std::int64_t& value : values) value = std::abs(value - middleNs);
  std::ranges::nth_element(values, middle);
  return {middleNs, *middle};
}

}  // namespace weft

#include "engine/model/initial_values.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace weft {
namespace {

constexpr std::int64_t kValuesPerTask = 1 << 16;

/// SplitMix64's output for a counter.
std::uint64_t mix(std::uint64_t key, std::uint64_t counter) {
  std::uint64_t bits = key + (counter + 1) * 0x9E3779B97F4A7C15ULL;
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBULL;
  return bits ^ (bits >> 31U);
}

/// The Box-Muller transform of two 24-bit fractions.
float standardNormal(std::uint64_t bits) {
  constexpr float kUnit = 1.0F / (1U << 24U);
  const float radius = static_cast<float>((bits >> 40U) + 1) * kUnit,
              turn = static_cast<float>(bits & 0xFFFFFFU) * kUnit;
  return std::sqrt(-2 * std::log(radius)) * std::cos(2 * std::numbers::pi_v<float> * turn);
}

}  // namespace

void initialValues(const ParameterSpec& parameter, IndexRange range, std::uint64_t seed,
                   std::span<float> values) {
  if (parameter.init.deviation == 0) return static_cast<void>(std::ranges::fill(values, parameter.init.mean));
  std::uint64_t key = mix(seed, 0);
  for (const char letter : parameter.name) key = mix(key, static_cast<unsigned char>(letter));
  const TensorBox& box = parameter.box;
  const std::int64_t width = box.columns.size(), wholeWidth = wholeBox(parameter.shape).columns.size();
  at::parallel_for(range.begin, range.end, kValuesPerTask, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const std::int64_t place = (box.rows.begin + i / width) * wholeWidth + box.columns.begin + i % width;
      values[i - range.begin] =
          parameter.init.mean + parameter.init.deviation * standardNormal(mix(key, place));
    }
  });
}

}  // namespace weft

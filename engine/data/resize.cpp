#include <algorithm>
#include <array>
#include <cmath>

#include "engine/data/picture.h"

namespace weft {
namespace {

/// The inputs that make up each output along one axis, weighted by a triangle that widens as the axis
/// shrinks.
struct Taps {
  Taps(int from, int to) : first(to) {
    const double scale = static_cast<double>(from) / to, reach = std::max(scale, 1.0);
    count = std::min(from, static_cast<int>(std::ceil(2 * reach)));
    weights.resize(static_cast<std::size_t>(to) * count);
    for (int out = 0; out < to; ++out) {
      const double centre = (out + 0.5) * scale - 0.5;
      first[out] = std::clamp(static_cast<int>(std::floor(centre - reach)) + 1, 0, from - count);
      float* row = &weights[static_cast<std::size_t>(out) * count];
      float sum = 0;
      for (int tap = 0; tap < count; ++tap) {
        row[tap] = static_cast<float>(std::max(0.0, 1 - std::abs(first[out] + tap - centre) / reach));
        sum += row[tap];
      }
      for (int tap = 0; tap < count; ++tap) row[tap] /= sum;
    }
  }

  int count = 0;
  std::vector<int> first;
  std::vector<float> weights;  ///< [output][count]
};

// NOLINTNEXTLINE(bugprone-incorrect-roundings): no value is negative, and lround does not vectorize.
std::uint8_t toByte(float value) { return static_cast<std::uint8_t>(value + 0.5F); }

void blendRows(const Picture& picture, const Taps& taps, std::size_t y, std::vector<float>& line) {
  const std::size_t length = line.size();
  float* __restrict sums = line.data();
  std::fill_n(sums, length, 0.0F);
  for (int tap = 0; tap < taps.count; ++tap) {
    const float weight = taps.weights[y * taps.count + tap];
    const std::uint8_t* __restrict row = &picture.pixels[(taps.first[y] + tap) * length];
    for (std::size_t i = 0; i < length; ++i) sums[i] += weight * static_cast<float>(row[i]);
  }
}

void blendColumns(const std::vector<float>& line, const Taps& taps, std::vector<float>& narrow) {
  const float* weight = taps.weights.data();
  for (std::size_t x = 0; x < taps.first.size(); ++x) {
    const float* pixel = &line[static_cast<std::size_t>(taps.first[x]) * kPixelBytes];
    std::array<float, kPixelBytes> sum{};
    for (int tap = 0; tap < taps.count; ++tap, ++weight, pixel += kPixelBytes)
      for (int channel = 0; channel < kPixelBytes; ++channel) sum[channel] += *weight * pixel[channel];
    std::ranges::copy(sum, &narrow[x * kPixelBytes]);
  }
}

}  // namespace

Picture resized(const Picture& picture, PictureSize size) {
  const Taps across(picture.size.width, size.width), down(picture.size.height, size.height);
  const std::size_t rowBytes = std::size_t{kPixelBytes} * size.width;
  Picture result{size, std::vector<std::uint8_t>(rowBytes * size.height)};
  std::vector<float> line(std::size_t{kPixelBytes} * picture.size.width), narrow(rowBytes);
  for (int y = 0; y < size.height; ++y) {
    blendRows(picture, down, y, line);
    blendColumns(line, across, narrow);
    std::ranges::transform(narrow, &result.pixels[y * rowBytes], [](float value) { return toByte(value); });
  }
  return result;
}

}  // namespace weft

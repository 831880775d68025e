#include "profiler/analysis/noise.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace weft {
namespace {

constexpr std::size_t kFewestSteps = 3;

double meanOf(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double varianceOfMean(const std::vector<double>& values) {
  const double mean = meanOf(values), count = static_cast<double>(values.size());
  double variance = 0;
  for (const double value : values) variance += (value - mean) * (value - mean) / (count - 1) / count;
  return variance;
}

/// Student's t at 97.5%, to within a few percent.
double tQuantile(std::size_t degrees) {
  const auto n = static_cast<double>(degrees);
  return 1.96 + 2.37 / n + 2.82 / (n * n) + 3.6 / (n * n * n);
}

}  // namespace

Shift shiftBetween(const std::vector<double>& before, const std::vector<double>& after, bool paired) {
  Shift shift{meanOf(before), meanOf(after)};
  const std::size_t steps = std::min(before.size(), after.size());
  if (steps < kFewestSteps) return shift;
  std::vector<double> changes(steps);
  if (paired) std::ranges::transform(after, before, changes.begin(), std::minus());
  const double variance = paired ? varianceOfMean(changes) : varianceOfMean(before) + varianceOfMean(after);
  shift.noise = tQuantile(steps - 1) * std::sqrt(variance);
  return shift;
}

}  // namespace weft

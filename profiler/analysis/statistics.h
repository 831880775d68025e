#pragma once
#include <algorithm>
#include <vector>

#include "storage/run/run_types.h"

namespace weft {

/// Expects at least one value.
inline double medianOf(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// What most of them are like: the median, or the smaller of two, so that one slow rank does not set it.
inline double typicalOf(const std::vector<double>& values) {
  return values.size() == 2 ? std::min(values[0], values[1]) : medianOf(values);
}

/// The speed of some steps; all 0 for none.
struct Pace {
  double medianStepNs = 0, tokensPerS = 0;
};

inline Pace paceOf(const std::vector<StepRow>& steps) {
  std::vector<double> durations;
  double totalNs = 0, tokens = 0;
  for (const StepRow& step : steps) {
    totalNs += durations.emplace_back(static_cast<double>(step.durNs()));
    tokens += static_cast<double>(step.tokens);
  }
  return totalNs > 0 ? Pace{medianOf(durations), tokens / totalNs * 1e9} : Pace{};
}

}  // namespace weft

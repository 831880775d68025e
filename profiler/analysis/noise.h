#pragma once
#include <optional>
#include <vector>

namespace weft {

/// Two runs of one job differ by this share even when their steps are steady.
inline constexpr double kLeastNoise = 0.01;

/// How the mean of a figure, taken once a step, moved from one run to another.
struct Shift {
  double before = 0, after = 0;
  std::optional<double> noise;  ///< Half the 95% interval of `after` − `before`; empty below three steps.
};

/// `paired` values are of the same steps, which takes out the variation that comes from the data.
/// Expects at least one value on each side.
Shift shiftBetween(const std::vector<double>& before, const std::vector<double>& after, bool paired);

}  // namespace weft

#pragma once
#include <array>

#include "profiler/analysis/comparison.h"

namespace weft {

/// `Changed` is beyond noise, in a figure that is neither good nor bad in itself. `Unknown` has no noise.
enum class Change : std::uint8_t { Better, Worse, Changed, WithinNoise, Unknown };

/// One figure of two runs, for a mean step of those that were compared.
struct Difference {
  std::string group, name;
  std::string unit;  ///< "ns", "tokens/s", "share" or "bytes".
  double before = 0, after = 0;
  std::optional<double> noise;  ///< Half the 95% interval of `after` − `before`, from step-to-step variation.
  Change change = Change::Unknown;
};

/// The step as a whole, then a mean rank's work, idle time and kernels, and traffic. Within each of those the
/// largest changes come first, and only the first twelve.
std::vector<Difference> differencesOf(const RunReader& before, const RunReader& after,
                                      const Comparison& comparison);

/// Before, after, the change, the noise and the verdict.
std::array<std::string, 5> cellsOf(const Difference& difference);

}  // namespace weft

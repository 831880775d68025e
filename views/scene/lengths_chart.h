#pragma once
#include "profiler/analysis/samples.h"
#include "views/scene/chart.h"

namespace weft {

/// The Pick::item of a histogram's bar.
struct LengthPick {
  std::string part;
  std::int64_t shortest = 0, longest = 0;
  bool operator==(const LengthPick&) const = default;
};

/// A histogram of lengths for the LLM and for each encoder, over the selected steps and ranks, with the
/// length above which an encoder's inputs are split.
ChartPtr lengthsChart(const RunReader& run, const Selection& selection,
                      std::optional<LengthPick> marked = {});

}  // namespace weft

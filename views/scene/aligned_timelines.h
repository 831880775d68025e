#pragma once
#include <array>

#include "profiler/analysis/comparison.h"
#include "views/scene/run_outline.h"

namespace weft {

/// One of two runs whose timelines share an axis, which is 0 where its `step` starts.
struct AlignedRun {
  std::string title;
  std::shared_ptr<const RunOutline> outline;
  std::int64_t step = 0;  ///< If the run lacks it, the nearest that it has.
};
using AlignedRuns = std::array<AlignedRun, 2>;

/// Aligns a typical step of each, among those that were compared: the same one if both ran the same steps.
AlignedRuns alignTypicalSteps(const RunReader& before, const RunReader& after, const Comparison& comparison);

/// Both timelines as one chart, so that they zoom, pan and scroll together. It reads the spans that
/// `viewport` needs, or those of the aligned steps if `following`.
ChartPtr alignedTimelines(const RunReader& before, const RunReader& after, const AlignedRuns& runs,
                          Viewport viewport, bool following);

/// The typical steps, for drawAtWidth.
ChartPtr alignedTimelines(const RunReader& before, const RunReader& after, const Comparison& comparison,
                          float width);

}  // namespace weft

#pragma once
#include "profiler/analysis/sampled_steps.h"
#include "views/scene/axes.h"

namespace weft {

/// "step 4", "steps 4–7", or "33 of steps 0–999" where not all were read.
std::string sampledText(const SampledSteps& steps);
/// The same, after "mean of" if there are several.
std::string meanText(const SampledSteps& steps);

/// The colour of the LLM, which is part 0, or of an encoder.
Ink partInk(std::size_t part);

/// A caption with its legend at the end of the same line, or under it if there is no room. Returns the y
/// below them.
float addHeading(Scene& scene, const std::string& heading, const std::string& remark,
                 const std::vector<LegendEntry>& legend);

/// Round numbers of KiB, MiB or GiB.
Ticks byteTicks(Range range, double count);

/// The whole steps whose columns a dragged box touches, on an axis with step k at k.
StepRange stepsUnder(const Box& dragged, const Box& plot, Range window);
/// Marks the selected steps on such an axis.
void addStepBand(Scene& scene, const Selection& selection, const Box& plot, Range window);

/// Adds to a line from left to right, keeping at most the two extremes of each pixel column, so that a spike
/// in a million steps stays visible.
void extendLine(std::vector<Point>& points, Point next);

}  // namespace weft

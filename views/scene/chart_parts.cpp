#include "views/scene/chart_parts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "views/scene/figures.h"
#include "views/scene/marks.h"
#include "views/scene/text.h"

namespace weft {

std::string sampledText(const SampledSteps& steps) {
  return (steps.all ? "" : fmt::format("{} of ", steps.steps.size())) + stepsText(steps.range);
}

std::string meanText(const SampledSteps& steps) {
  return (steps.steps.size() > 1 ? "mean of " : "") + sampledText(steps);
}

Ink partInk(std::size_t part) { return part == 0 ? Ink::Blue : seriesInk(part - 1); }

float addHeading(Scene& scene, const std::string& heading, const std::string& remark,
                 const std::vector<LegendEntry>& legend) {
  const float below = addCaption(scene, 0, heading, remark);
  Scene line{.size = {1e6F, 0}};
  addLegend(line, 0, legend);
  if (line.labels.empty()) return below;
  const float width = std::ceil(line.labels.back().at.x + textWidth(line.labels.back().text)) + kMargin;
  if (textWidth(heading, Weight::Bold) + textWidth(remark) + 3 * kMargin + width > scene.size.width)
    return addLegend(scene, below - 2, legend);
  place(scene, std::move(line), {scene.size.width - width, 5});
  return below;
}

Ticks byteTicks(Range range, double count) {
  double unit = 1;
  while (range.high >= 2048 * unit && unit < 1e18) unit *= 1024;
  Ticks ticks = roundTicks({range.low / unit, range.high / unit}, count);
  ticks.spacing *= unit;
  for (double& value : ticks.values) value *= unit;
  return ticks;
}

StepRange stepsUnder(const Box& dragged, const Box& plot, Range window) {
  const auto stepAt = [&](float x) {
    return std::llround(window.low + (x - plot.x) / plot.width * window.length());
  };
  return {std::max(stepAt(dragged.x), 0LL), std::max(stepAt(dragged.right()), 0LL)};
}

void addStepBand(Scene& scene, const Selection& selection, const Box& plot, Range window) {
  if (!selection.steps) return;
  const Scale xOf = across(plot, window);
  addSelectionBand(scene, xOf(static_cast<double>(selection.steps->first) - 0.5),
                   xOf(static_cast<double>(selection.steps->last) + 0.5), plot);
}

void extendLine(std::vector<Point>& points, Point next) {
  const std::size_t count = points.size();
  if (count < 2 || std::floor(points[count - 2].x) != std::floor(next.x)) {
    points.push_back(next);
    return;
  }
  Point &first = points[count - 2], &second = points[count - 1];
  const auto [high, low] = std::minmax({first.y, second.y});
  if (next.y < high) first.y = low;
  if (next.y > low) first.y = high;
  if (next.y < high || next.y > low) second = next;
}

}  // namespace weft

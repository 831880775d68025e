#include "views/scene/timeline_layout.h"

#include <algorithm>
#include <cmath>

#include "views/scene/axes.h"

namespace weft {
namespace {

constexpr float kGutter = 68, kStepRulerHeight = 24;
constexpr float kTallestRank = 84, kNaturalRank = 52, kThinnestGroup = 3, kTallestPlot = 520;
constexpr float kTracedGutter = 216, kTracedRowHeight = 18, kTallestTracedPlot = 900;
constexpr int kDeepestRow = 3;

// Fixed, so that ranks stay in place while the legend's entries come and go.
float belowPlot(float width) { return kAxisHeight + 6 + (width < 1400 ? 34.0F : 17.0F); }

/// The plot with its full height, however few ranks there are.
Box roomIn(const RunOutline& outline, Size size) {
  const float gutter = outline.tracedRows > 0 ? kTracedGutter : kGutter;
  return {gutter, kStepRulerHeight, std::max(size.width - gutter - kMargin, 1.0F),
          std::max(size.height - kStepRulerHeight - belowPlot(size.width), 8.0F)};
}

float tallestRank(const RunOutline& outline) {
  return std::max(kTallestRank, kTracedRowHeight * static_cast<float>(outline.tracedRows + 1));
}

float fittingPitch(const RunOutline& outline, Size size) {
  return std::min(roomIn(outline, size).height / static_cast<float>(std::max(outline.places(), 1)),
                  tallestRank(outline));
}

}  // namespace

float TimelineLayout::heightFor(const RunOutline& outline, float width) {
  const auto places = static_cast<float>(outline.places());
  const float plot = outline.tracedRows > 0 ? std::min(tallestRank(outline) * places, kTallestTracedPlot)
                                            : std::min(kNaturalRank * places, kTallestPlot);
  return kStepRulerHeight + plot + belowPlot(width);
}

float TimelineLayout::rowZoomLimit(const RunOutline& outline, Size size) {
  return tallestRank(outline) / fittingPitch(outline, size);
}

TimelineLayout::TimelineLayout(const RunOutline& outline, const Viewport& viewport)
    : ranks(outline.places()),
      plot(roomIn(outline, viewport.size)),
      pitch(std::min(fittingPitch(outline, viewport.size) * viewport.rowZoom, tallestRank(outline))),
      scroll(viewport.scroll),
      firstVisible(std::min(static_cast<int>(scroll / pitch), ranks)),
      endVisible(std::min(static_cast<int>(std::ceil((scroll + plot.height) / pitch)), ranks)) {
  plot.height = std::min(plot.height, std::round(pitch * static_cast<float>(ranks)));
  while (pitch < 1 && pitch * static_cast<float>(ranksPerRow) < kThinnestGroup) ranksPerRow *= 2;
}

Box TimelineLayout::rowOf(int first, int count) const {
  const auto edge = [&](int rank) { return std::round(plot.y - scroll + pitch * static_cast<float>(rank)); };
  return {plot.x, edge(first), plot.width, edge(std::min(first + count, ranks)) - edge(first)};
}

TimelineQuery timelineQueryFor(const RunOutline& outline, const Viewport& viewport, double margin) {
  const TimelineLayout layout(outline, viewport);
  const double extraNs = viewport.window.length() * margin;
  const auto extraRanks = static_cast<int>((layout.endVisible - layout.firstVisible) * margin);
  const int first =
      outline.rankAt(std::max(layout.firstVisible - extraRanks, 0)) / layout.ranksPerRow * layout.ranksPerRow;
  const int end = outline.rankAt(std::min(layout.endVisible + extraRanks, layout.ranks));
  const int deepest = outline.tracedRows > 0 && layout.showsThreads() ? kTracedDepths - 1 : kDeepestRow;
  return {.startNs = outline.originNs + std::llround(std::floor(viewport.window.low - extraNs)),
          .endNs = outline.originNs + std::llround(std::ceil(viewport.window.high + extraNs)),
          .pixels = std::clamp(static_cast<int>(layout.plot.width * (1 + 2 * margin)), 1, 65536),
          .firstRank = first,
          .rankCount = std::max(end - first, 1),
          .ranksPerRow = layout.ranksPerRow,
          .maxDepth = layout.pitch >= 8 ? deepest : 0,
          .threads = layout.showsThreads()};
}

}  // namespace weft

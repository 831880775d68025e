#include "views/scene/timeline_layout.h"

#include <algorithm>
#include <cmath>

#include "views/scene/axes.h"

namespace weft {
namespace {

constexpr float kGutter = 68, kStepRulerHeight = 24;
constexpr float kTallestRank = 84, kNaturalRank = 52, kThinnestGroup = 3, kTallestPlot = 520;
constexpr int kDeepestRow = 3;

// Fixed, so that ranks stay in place while the legend's entries come and go.
float belowPlot(float width) { return kAxisHeight + 6 + (width < 1400 ? 34.0F : 17.0F); }

float fittingPitch(int ranks, Size size) {
  return std::min(TimelineLayout::roomIn(size).height / static_cast<float>(std::max(ranks, 1)), kTallestRank);
}

}  // namespace

Box TimelineLayout::roomIn(Size size) {
  return {kGutter, kStepRulerHeight, std::max(size.width - kGutter - kMargin, 1.0F),
          std::max(size.height - kStepRulerHeight - belowPlot(size.width), 8.0F)};
}

float TimelineLayout::heightFor(int ranks, float width) {
  return kStepRulerHeight + std::min(kNaturalRank * static_cast<float>(ranks), kTallestPlot) +
         belowPlot(width);
}

float TimelineLayout::rowZoomLimit(int ranks, Size size) { return kTallestRank / fittingPitch(ranks, size); }

TimelineLayout::TimelineLayout(int rankCount, const Viewport& viewport)
    : ranks(rankCount),
      plot(roomIn(viewport.size)),
      pitch(std::min(fittingPitch(ranks, viewport.size) * viewport.rowZoom, kTallestRank)),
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
  const TimelineLayout layout(outline.info.ranks, viewport);
  const double extraNs = viewport.window.length() * margin;
  const auto extraRanks = static_cast<int>((layout.endVisible - layout.firstVisible) * margin);
  const int first = std::max(layout.firstVisible - extraRanks, 0) / layout.ranksPerRow * layout.ranksPerRow;
  return {.startNs = outline.originNs + std::llround(std::floor(viewport.window.low - extraNs)),
          .endNs = outline.originNs + std::llround(std::ceil(viewport.window.high + extraNs)),
          .pixels = std::clamp(static_cast<int>(layout.plot.width * (1 + 2 * margin)), 1, 65536),
          .firstRank = first,
          .rankCount = std::max(std::min(layout.endVisible + extraRanks, layout.ranks) - first, 1),
          .ranksPerRow = layout.ranksPerRow,
          .maxDepth = layout.pitch >= 8 ? kDeepestRow : 0,
          .threads = layout.showsThreads()};
}

}  // namespace weft

#pragma once
#include "views/scene/run_outline.h"

namespace weft {

/// Where a timeline's ranks lie. All fit unless the user stretches the rows; when there are too many for
/// that, neighbours share a row.
struct TimelineLayout {
  TimelineLayout(const RunOutline& outline, const Viewport& viewport);

  static float heightFor(const RunOutline& outline, float width);
  static float rowZoomLimit(const RunOutline& outline, Size size);

  /// The room of `count` places from `first`, which may pass the plot's edges.
  Box rowOf(int first, int count = 1) const;
  /// Whether there is room for the loader and other threads under each rank.
  bool showsThreads() const { return pitch >= 30; }

  int ranks;
  Box plot;
  float pitch;  ///< Pixels to a rank.
  float scroll;
  int ranksPerRow = 1;
  int firstVisible, endVisible;
};

/// The spans to fetch for `viewport`, and `margin` screens more on each side so that panning has some to
/// show.
TimelineQuery timelineQueryFor(const RunOutline& outline, const Viewport& viewport, double margin);

}  // namespace weft

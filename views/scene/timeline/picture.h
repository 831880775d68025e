#pragma once
#include <algorithm>

#include "storage/run/notes.h"
#include "views/scene/axes.h"
#include "views/scene/timeline/band.h"
#include "views/scene/timeline/row_layout.h"

namespace weft {

using Bands = std::map<RowKey, std::shared_ptr<const Band>>;
using Links = std::shared_ptr<const std::vector<SpanLink>>;

/// All that a timeline draws. It can be drawn for any viewport, with what its bands have of that.
struct TimelinePicture {
  std::shared_ptr<const RankTree> tree;
  Arrangement arrangement;
  Bands bands;
  std::vector<Note> notes;
  std::optional<SpanRow> span;  ///< The selected one.
  Links spanLinks, allLinks;
  /// Whether it has controls, and finds the span under the pointer on demand in place of listing all.
  bool interactive = false;
};

/// The items of a timeline's picks, beside SpanPlace and Note.
struct ExpandRow {
  RowKey key;
};
struct PinRow {
  RowKey key;
};

Selection selectionOf(const SpanRow& span);
Selection selectionOf(const Note& note);

ChartPtr pictureChart(TimelinePicture picture);

/// What the parts of a timeline are drawn with.
struct TimelineFrame {
  TimelineFrame(const TimelinePicture& shown, const Viewport& seen);

  /// On a whole pixel, and at most at the plot's edges.
  float xOf(std::int64_t timeNs) const {
    const double x = (static_cast<double>(timeNs - originNs) - viewport.window.low) * pixelsPerNs;
    const double inside = std::clamp(x, 0.0, double{layout.plot.width});
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative, and lround is a call.
    return layout.plot.x + static_cast<float>(static_cast<int>(inside + 0.5));
  }
  /// Anywhere, though no farther off than a line needs to keep its slope.
  float farXOf(std::int64_t timeNs) const;
  std::int64_t timeAt(float x) const;
  /// At least a pixel wide.
  Box boxOf(std::int64_t startNs, std::int64_t endNs, const Box& band) const {
    const float left = std::min(xOf(startNs), layout.plot.right() - 1);
    return {left, band.y, std::max(xOf(endNs) - left, 1.0F), band.height};
  }
  bool touches(std::int64_t fromNs, std::int64_t toNs) const { return toNs >= startNs && fromNs < endNs; }
  /// Null until it has been read.
  const Band* bandOf(const Row& row) const;

  const TimelinePicture& picture;
  const RankTree& tree;
  const Viewport& viewport;
  RowLayout layout;
  std::int64_t originNs, startNs, endNs;
  double pixelsPerNs;
};

/// Times, steps and notes above the plot.
void addRulers(Scene& scene, const TimelineFrame& frame);
/// The names of rows and their controls, beside the plot.
void addGutter(Scene& scene, const TimelineFrame& frame);
/// Spans, counters and lost records. Returns what the legend needs for them.
std::vector<LegendEntry> addRows(Scene& scene, const TimelineFrame& frame);
/// The span or the sample at a point.
std::optional<HitArea> hitInRows(const TimelineFrame& frame, Point point);
/// The selection, arrows and the critical path, over the rows.
void addOverlays(Scene& scene, const TimelineFrame& frame);

/// "1:02:03.5" or "26.000001 s": a time on a run's axis, with the digits that `precisionNs` needs.
std::string clockText(double ns, double precisionNs);

}  // namespace weft

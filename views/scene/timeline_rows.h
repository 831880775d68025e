#pragma once
#include <set>

#include "views/scene/activities.h"
#include "views/scene/timeline_layout.h"

namespace weft {

/// Draws the spans of a timeline's ranks, and notes what its legend needs.
class TimelineRows {
public:
  TimelineRows(Scene& scene, const RunOutline& outline, const Timeline& spans, const TimelineLayout& layout,
               Range window);

  void draw();
  std::vector<LegendEntry> legend() const;

private:
  using Rows = std::span<const TimelineRow>;

  void drawRank(Rows rows);
  void drawWork(const TimelineRow& row, const Box& lane);
  void drawBubbles(const TimelineRow& row, const Box& lane);
  void drawThread(const TimelineRow& row, const Box& lane);
  void drawLosses();

  std::span<const TimelineSlice> visible(const TimelineRow& row) const;
  Box boxOf(std::int64_t startNs, std::int64_t endNs, const Box& lane) const;
  void addShape(const Shape& shape);
  void addHit(const Box& box, const TimelineSlice& slice);

  Scene& scene_;
  const RunOutline& outline_;
  const Timeline& spans_;
  const TimelineLayout& layout_;
  Range window_;
  std::set<Work> work_;
  std::set<IdleCause> causes_;
  bool lostRecords_ = false;
};

}  // namespace weft

#pragma once
#include <set>

#include "views/scene/activities.h"
#include "views/scene/timeline_layout.h"

namespace weft {

/// The names of a trace's streams and threads lie between here and the plot.
inline constexpr float kTrackNamesLeft = 66;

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
  /// Gives each stream and thread a band, or returns false if `lane` is too low for that.
  bool drawTracks(Rows rows, const Box& lane);
  void drawWork(const TimelineRow& row, const Box& lane);
  void drawBubbles(const TimelineRow& row, const Box& lane);
  void drawThread(const TimelineRow& row, const Box& lane);
  void drawLosses();

  Box roomOf(int firstRank, int rankCount) const;
  Work workOf(const SpanMark& span, TrackKind track);
  std::span<const TimelineSlice> visible(const TimelineRow& row) const;
  Box boxOf(std::int64_t startNs, std::int64_t endNs, const Box& lane) const;
  void addShape(const Shape& shape);
  void addHit(const Box& box, const TimelineRow& row, const TimelineSlice& slice);

  Scene& scene_;
  const RunOutline& outline_;
  const Timeline& spans_;
  const TimelineLayout& layout_;
  Range window_;
  std::map<std::tuple<NameId, NameId, TrackKind>, Work> tracedWork_;
  std::set<Work> work_;
  std::set<IdleCause> causes_;
  bool lostRecords_ = false;
};

}  // namespace weft

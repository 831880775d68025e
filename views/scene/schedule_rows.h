#pragma once
#include "profiler/analysis/step_schedule.h"
#include "views/scene/axes.h"

namespace weft {

/// What a click on a bubble means.
Pick pickOf(const IdleRow& idle);

/// Draws the rows of a schedule in a scene's plot, with the selection and the arrows between them.
class ScheduleRows {
public:
  /// `pitch` is the pixels to a row.
  ScheduleRows(Scene& scene, const StepSchedule& schedule, const Viewport& viewport, float pitch);

  void draw();

private:
  Box laneOf(std::size_t row) const;
  /// Empty for a rank that has no row.
  Box boxOf(int rank, std::int64_t startNs, std::int64_t durNs) const;
  Box boxIn(const Box& lane, std::int64_t startNs, std::int64_t durNs) const;
  float xOf(std::int64_t timeNs) const;
  void drawMargins(std::size_t row);
  void drawActions(const ScheduleRow& row, const Box& lane);
  void drawBubbles(const ScheduleRow& row, const Box& lane);
  void drawJourney(int pipeline);
  void drawBlame(const Bubble& bubble);
  void link(const SpanRow& from, const SpanRow& to, float opacity);

  Scene& scene_;
  const StepSchedule& schedule_;
  const Viewport& viewport_;
  float pitch_;
  bool following_;
};

}  // namespace weft

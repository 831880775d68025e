#pragma once
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "profiler/analysis/trace_analysis.h"
#include "views/scene/chart.h"

namespace weft {

/// Deeper spans of a trace are left off a timeline until it is asked for them.
inline constexpr int kTracedDepths = 12;

/// What a timeline must know of a whole run. Its axis counts nanoseconds from `originNs`.
struct RunOutline {
  RunInfo info;
  std::vector<StepRow> steps;
  std::vector<TrackRow> tracks;
  std::vector<int> stages;  ///< Of each rank; -1 where unknown, and empty unless there are several.
  std::vector<LossRow> losses;
  std::int64_t originNs = 0;
  /// The most streams, threads and depths of a rank, if each gets a row of its own; 0 if only actions show.
  int tracedRows = 0;
  TraceRules rules;

  /// Ranks that a trace lacks get no place on the timeline.
  int places() const;
  int rankAt(int place) const;
  /// That of the first rank from `rank` on.
  int placeOf(int rank) const;
  double onAxis(std::int64_t timeNs) const { return static_cast<double>(timeNs - originNs); }
  Domain domain() const;
  /// The steps that touch a window.
  std::span<const StepRow> stepsTouching(Range window) const;
  /// The steps that a window is about: those that it touches, less slivers at its edges.
  std::optional<StepRange> stepsIn(Range window) const;
  /// Empty if the run has none of these steps.
  std::optional<Range> windowOf(StepRange range) const;
};

std::shared_ptr<const RunOutline> outlineOf(const RunReader& run);

}  // namespace weft

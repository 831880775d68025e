#pragma once
#include "storage/run/notes.h"
#include "views/scene/run_outline.h"

namespace weft {

struct TimelineOptions {
  std::vector<int> ranks;  ///< Ascending; all if there are none.
  std::vector<Note> notes;
  bool criticalPath = false, legend = true;
  int mostShapes = 40000;  ///< About; a crowded picture is drawn coarser.
};

/// Reads what `viewport` shows of a run, and half a screen to each side: all ranks with their work by kind
/// and their bubbles by cause, and a trace's streams and threads where they fit. A height of 0 stands for the
/// natural one. For a timeline that people move through, see TimelineBrowser.
ChartPtr timelineChart(const RunReader& run, std::shared_ptr<const RunOutline> outline,
                       const Viewport& viewport, const TimelineOptions& options = {});

}  // namespace weft

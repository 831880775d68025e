#pragma once
#include "views/report/report_source.h"

namespace weft {

/// The spans of some ranks in a window, at one level of detail. Its rows are as RunReader::timeline gives
/// them.
struct TimelineLayer {
  Range window;
  int firstPlace = 0, endPlace = 0;  ///< Positions in ReportSource::ranks.
  std::int64_t cellNs = 0;           ///< 0 if it has every span.
  std::vector<TimelineRow> rows;
};

struct TimelineLayers {
  std::vector<TimelineLayer> layers;  ///< Coarsest first. The first covers all.
  std::map<NameId, std::string> names;
};

/// No layer has more than about `mostSpans`, and reading costs little more, however large the run.
TimelineLayers timelineLayersOf(const ReportSource& source, std::int64_t mostSpans);

}  // namespace weft

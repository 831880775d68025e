#pragma once
#include "views/report/report_source.h"

namespace weft {

/// What the timeline of an HTML report zooms into.
struct TimelineData {
  std::string packed;    ///< JSON for resources/report/timeline_model.js, deflated and in base64.
  std::string coverage;  ///< Says where it has every span, unless that is everywhere.
};

/// Every chosen span if they fit in `mostBytes`. Otherwise a summary of all, and the spans around the focus.
TimelineData timelineDataOf(const ReportSource& source, std::size_t mostBytes);

}  // namespace weft

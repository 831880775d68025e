#pragma once
#include "storage/run/database.h"
#include "storage/run/timeline.h"

namespace weft {

Timeline readTimeline(Database& database, const TimelineQuery& query);

}  // namespace weft

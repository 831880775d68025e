#pragma once
#include "views/scene/run_outline.h"

namespace weft {

/// All ranks over time: work by kind with its microbatch, bubbles by cause, step boundaries and loaders.
/// It can be drawn for any viewport, and shows those of `spans` that fall in it; see timelineQueryFor.
ChartPtr timelineChart(std::shared_ptr<const RunOutline> outline, Timeline spans);

}  // namespace weft

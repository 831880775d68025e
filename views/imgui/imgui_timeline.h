#pragma once
#include "views/imgui/imgui_chart.h"
#include "views/scene/timeline_browser.h"

namespace weft {

/// Fills the rest of the current Dear ImGui window with a timeline, its controls and the details of what is
/// selected, and updates the browser. Call it on every frame. Letter keys are read from the typed characters.
void timelineItem(const char* id, TimelineBrowser& browser, Theme theme, const ChartFonts& fonts);

}  // namespace weft

#pragma once
#include <imgui.h>

#include "views/scene/chart_view.h"

namespace weft {

struct ChartFonts {
  ImFont *regular = nullptr, *bold = nullptr;
  /// Leaves out the labels that the fonts cannot write, for a host that writes those itself.
  bool skipsUnknown = false;
};

/// Whether the fonts have all of a label's characters.
bool canWrite(const ChartFonts& fonts, const Label& label);

/// Adds DejaVu Sans or another common font of the system, sharp at `pixelRatio` device pixels to a logical
/// one.
ChartFonts addChartFonts(ImFontAtlas& atlas, float pixelRatio);

void paintScene(ImDrawList& list, const Scene& scene, ImVec2 origin, Theme theme, const ChartFonts& fonts);
/// The background, the scene and its overlay.
void paintChart(ImDrawList& list, ChartView& view, ImVec2 origin, Theme theme, const ChartFonts& fonts);

/// A Dear ImGui item that fills the rest of the current window with `view`, and passes the mouse on to it.
/// Keys differ between ImGui backends, so the host calls ChartView::move for those.
/// A large scene needs a renderer with ImGuiBackendFlags_RendererHasVtxOffset.
void chartItem(const char* id, ChartView& view, Theme theme, const ChartFonts& fonts);

}  // namespace weft

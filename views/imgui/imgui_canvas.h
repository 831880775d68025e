#pragma once
#include <memory>

#include "views/imgui/imgui_chart.h"

namespace weft {

/// A Dear ImGui context of its own that shows one chart, for hosts that are not ImGui programs.
/// Whatever context was current stays current.
class ImGuiCanvas {
public:
  explicit ImGuiCanvas(float pixelRatio);

  float pixelRatio() const { return pixelRatio_; }
  /// Labels that these cannot write are left to the host.
  const ChartFonts& fonts() const { return fonts_; }
  ImFontAtlas& fontAtlas() { return atlas_; }

  /// Runs one frame; the host passes input to `view` itself. The result lasts until the next.
  const ImDrawData& frame(ChartView& view, Size size, Theme theme);

private:
  struct Destroy {
    void operator()(ImGuiContext* context) const { ImGui::DestroyContext(context); }
  };

  float pixelRatio_;
  ImFontAtlas atlas_;
  ChartFonts fonts_;
  std::unique_ptr<ImGuiContext, Destroy> context_;
};

}  // namespace weft

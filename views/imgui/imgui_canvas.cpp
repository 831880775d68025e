#include "views/imgui/imgui_canvas.h"

#include <cfloat>

namespace weft {
namespace {

/// Puts back the context that was current when it was made.
class ContextKeeper {
public:
  ContextKeeper() = default;
  ContextKeeper(const ContextKeeper&) = delete;
  ContextKeeper& operator=(const ContextKeeper&) = delete;
  ~ContextKeeper() { ImGui::SetCurrentContext(previous_); }

private:
  ImGuiContext* previous_ = ImGui::GetCurrentContext();
};

}  // namespace

ImGuiCanvas::ImGuiCanvas(float pixelRatio)
    : pixelRatio_(pixelRatio), fonts_(addChartFonts(atlas_, pixelRatio)) {
  atlas_.Build();
  const ContextKeeper keeper;
  context_.reset(ImGui::CreateContext(&atlas_));
  ImGui::SetCurrentContext(context_.get());
  ImGuiIO& io = ImGui::GetIO();
  io.IniFilename = nullptr;
  io.BackendFlags |= ImGuiBackendFlags_RendererHasVtxOffset;
  io.DisplayFramebufferScale = {pixelRatio, pixelRatio};
  ImGuiStyle& style = ImGui::GetStyle();
  style.WindowPadding = {0, 0};
  style.WindowBorderSize = 0;
}

const ImDrawData& ImGuiCanvas::frame(ChartView& view, Size size, const MouseState& mouse, Theme theme) {
  const ContextKeeper keeper;
  ImGui::SetCurrentContext(context_.get());
  ImGuiIO& io = ImGui::GetIO();
  io.DisplaySize = {size.width, size.height};
  io.MousePos = mouse.at ? ImVec2{mouse.at->x, mouse.at->y} : ImVec2{-FLT_MAX, -FLT_MAX};
  io.MouseDown[ImGuiMouseButton_Left] = mouse.down;
  io.MouseWheel = mouse.wheelNotches;
  io.KeyShift = mouse.shift;
  io.KeyCtrl = mouse.control;

  ImGui::NewFrame();
  ImGui::SetNextWindowPos({0, 0});
  ImGui::SetNextWindowSize(io.DisplaySize);
  ImGui::Begin("canvas", nullptr,
               ImGuiWindowFlags_NoDecoration | ImGuiWindowFlags_NoBackground | ImGuiWindowFlags_NoMove |
                   ImGuiWindowFlags_NoScrollWithMouse);
  chartItem("chart", view, theme, fonts_);
  ImGui::End();
  ImGui::Render();
  return *ImGui::GetDrawData();
}

}  // namespace weft

#include "views/imgui/imgui_canvas.h"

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
  fonts_.skipsUnknown = true;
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

const ImDrawData& ImGuiCanvas::frame(ChartView& view, Size size, Theme theme) {
  const ContextKeeper keeper;
  ImGui::SetCurrentContext(context_.get());
  ImGuiIO& io = ImGui::GetIO();
  io.DisplaySize = {size.width, size.height};

  ImGui::NewFrame();
  ImGui::SetNextWindowPos({0, 0});
  ImGui::SetNextWindowSize(io.DisplaySize);
  ImGui::Begin("canvas", nullptr,
               ImGuiWindowFlags_NoDecoration | ImGuiWindowFlags_NoBackground | ImGuiWindowFlags_NoMove |
                   ImGuiWindowFlags_NoScrollWithMouse);
  view.resize(size);
  paintChart(*ImGui::GetWindowDrawList(), view, {0, 0}, theme, fonts_);
  ImGui::End();
  ImGui::Render();
  return *ImGui::GetDrawData();
}

}  // namespace weft

#include "views/scene/timeline_chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "views/scene/figures.h"
#include "views/scene/text.h"
#include "views/scene/timeline_rows.h"

namespace weft {
namespace {

std::string tooltipOf(const StepRow& step) {
  std::string text = fmt::format("Step {}{}\n{}", step.step, step.skipped ? " (skipped)" : "",
                                 durationText(static_cast<double>(step.durNs())));
  if (step.tokens > 0) text += fmt::format("\nloss {}\n{} tokens", numberText(step.loss), step.tokens);
  return text;
}

class TimelineChart final : public Chart {
public:
  TimelineChart(std::shared_ptr<const RunOutline> outline, Timeline spans)
      : outline_(std::move(outline)), spans_(std::move(spans)) {}

  std::optional<Domain> domain() const override { return outline_->domain(); }
  float naturalHeight(float width) const override { return TimelineLayout::heightFor(*outline_, width); }
  float rowZoomLimit(Size size) const override { return TimelineLayout::rowZoomLimit(*outline_, size); }

  Scene draw(const Viewport& viewport) const override {
    const TimelineLayout layout(*outline_, viewport);
    Scene scene{.size = viewport.size, .plot = layout.plot};
    scene.scrollRange =
        std::max(std::round(layout.pitch * static_cast<float>(ranks()) - layout.plot.height), 0.0F);
    const Ticks ticks = roundTicks(viewport.window, layout.plot.width / 110, 1);
    addBottomAxis(scene, layout.plot, viewport.window, ticks, timeTickText(ticks));
    addRankLabels(scene, layout);
    TimelineRows rows(scene, *outline_, spans_, layout, viewport.window);
    rows.draw();
    addSteps(scene, viewport.window);
    addLegend(scene, layout.plot.bottom() + kAxisHeight + 2, rows.legend());
    return scene;
  }

private:
  int ranks() const { return outline_->places(); }

  void addRankLabels(Scene& scene, const TimelineLayout& layout) const {
    const auto every = static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::ceil(14 / layout.pitch))));
    const float x = outline_->tracedRows > 0 ? kTrackNamesLeft - 6 : layout.plot.x - 8;
    const auto add = [&](float y, std::string text, Ink ink) {
      if (layout.plot.contains({layout.plot.x, y}))
        scene.labels.push_back({{x, y}, std::move(text), ink, Align::Right});
    };
    for (int place = layout.firstVisible / every * every; place < layout.endVisible; place += every) {
      const int rank = outline_->rankAt(place);
      // A rank may be taller than the plot.
      const Box row = layout.pitch > 100 ? layout.rowOf(place).clippedTo(layout.plot) : layout.rowOf(place);
      const int stage = outline_->stages.empty() ? -1 : outline_->stages.at(rank);
      const bool twoLines = stage >= 0 && layout.pitch >= 34;
      const float y = row.center().y - (layout.pitch >= 50 ? 5.0F : 0.0F) - (twoLines ? 7.0F : 0.0F);
      add(y, fmt::format("rank {}", rank), Ink::Text);
      if (twoLines) add(y + 13, fmt::format("stage {}", stage), Ink::Muted);
    }
  }

  /// A ruler of steps above the plot, and their boundaries across it. Zoomed out, only every nth is marked.
  void addSteps(Scene& scene, Range window) const {
    const std::span<const StepRow> steps = outline_->stepsTouching(window);
    const Box& plot = scene.plot;
    const Scale scale = across(plot, window);
    const auto xOf = [&](std::int64_t ns) {
      return std::round(scale(std::clamp(outline_->onAxis(ns), window.low, window.high)));
    };
    const auto count = static_cast<std::int64_t>(steps.size());
    const auto every = std::llround(roundTicks({0, static_cast<double>(count)}, plot.width / 60, 1).spacing);
    for (std::int64_t i = 0, next = 0; i < count; i = next) {
      const StepRow& step = steps[i];
      next = std::min<std::int64_t>(i + every - std::abs(step.step) % every, count);
      const float left = xOf(step.startNs);
      const Box band{left, 4, xOf(steps[next - 1].endNs) - left, plot.y - 7};
      scene.shapes.push_back({band, Ink::Panel});
      if (outline_->onAxis(step.startNs) >= window.low)
        scene.shapes.push_back(
            {{left, band.y, 1, (every == 1 ? plot.bottom() : band.bottom()) - band.y}, Ink::Muted});
      const std::string name = fmt::format("step {}", step.step);
      const std::string timed = name + "  ·  " + durationText(static_cast<double>(step.durNs()));
      for (const std::string& text : {every == 1 ? timed : name, name, std::to_string(step.step)}) {
        if (textWidth(text) + 8 > band.width) continue;
        scene.labels.push_back({{left + 5, band.center().y}, text});
        break;
      }
      scene.hits.push_back(
          {band, [&step] { return tooltipOf(step); },
           [&step] { return Pick{{.steps = StepRange{step.step, step.step}}, "timeline"}; }});
    }
  }

  std::shared_ptr<const RunOutline> outline_;
  Timeline spans_;
};

}  // namespace

ChartPtr timelineChart(std::shared_ptr<const RunOutline> outline, Timeline spans) {
  const RunInfo& info = outline->info;
  if (info.state == RunState::Running && outline->steps.empty() && info.spans == 0)
    return emptyChart("Waiting for the workers", "The timeline appears with their first records.");
  if (info.spans == 0 || info.ranks <= 0)
    return emptyChart("This run recorded no spans", "Its log may say why.");
  return std::make_shared<TimelineChart>(std::move(outline), std::move(spans));
}

}  // namespace weft

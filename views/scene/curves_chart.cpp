#include "views/scene/curves_chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "views/scene/axes.h"
#include "views/scene/figures.h"

namespace weft {
namespace {

constexpr std::size_t kMostAncestors = 7, kMostLegendEntries = 4;

struct Panel {
  const char* heading;
  std::vector<double> Curves::* values;
  bool fromZero;
  std::string (*text)(double);
};
using Panels = std::array<Panel, 2>;
constexpr Panels kTrainingPanels{
    {{"Loss", &Curves::loss, false, [](double value) { return fmt::format("{:.5g}", value); }},
     {"Tokens/s", &Curves::tokensPerS, true, countText}}};
constexpr Panels kTracePanels{
    {{"Step time", &Curves::stepNs, true, durationText}, {"Idle", &Curves::idleFraction, true, percentText}}};

/// A trace has neither.
bool hasLossOrTokens(const RunCurves& run) {
  return std::ranges::any_of(run.curves.loss, [](double loss) { return std::isfinite(loss); }) ||
         std::ranges::any_of(run.curves.tokensPerS, [](double tokens) { return tokens > 0; });
}

Ink runInk(std::size_t run) { return run == 0 ? Ink::Accent : seriesInk(run - 1); }

/// Indices of the steps within `window`.
std::pair<std::size_t, std::size_t> indicesIn(const Curves& curves, Range window) {
  const auto asDouble = [](std::int64_t step) { return static_cast<double>(step); };
  return {std::ranges::lower_bound(curves.steps, window.low, {}, asDouble) - curves.steps.begin(),
          std::ranges::upper_bound(curves.steps, window.high, {}, asDouble) - curves.steps.begin()};
}

/// Keeps at most the two extremes of each pixel column, so that a spike in a million steps stays visible.
void extend(std::vector<Point>& points, Point next) {
  const std::size_t count = points.size();
  if (count < 2 || std::floor(points[count - 2].x) != std::floor(next.x)) {
    points.push_back(next);
    return;
  }
  Point &first = points[count - 2], &second = points[count - 1];
  const auto [high, low] = std::minmax({first.y, second.y});
  if (next.y < high) first.y = low;
  if (next.y > low) first.y = high;
  if (next.y < high || next.y > low) second = next;
}

std::string tooltipOf(const RunCurves& run, std::size_t index) {
  const Curves& curves = run.curves;
  if (!std::isfinite(curves.loss[index]) && !(curves.tokensPerS[index] > 0))
    return fmt::format("Step {}\n{}, {} idle\n{}", curves.steps[index], durationText(curves.stepNs[index]),
                       percentText(curves.idleFraction[index]), run.title);
  return fmt::format("Step {}\nloss {}, gradient norm {}\n{} tokens/s\n{}, {} idle\n{}", curves.steps[index],
                     numberText(curves.loss[index]), numberText(curves.gradNorm[index]),
                     countText(curves.tokensPerS[index]), durationText(curves.stepNs[index]),
                     percentText(curves.idleFraction[index]), run.title);
}

class CurvesChart final : public Chart {
public:
  explicit CurvesChart(std::vector<RunCurves> runs)
      : runs_(std::move(runs)),
        panels_(std::ranges::any_of(runs_, hasLossOrTokens) ? kTrainingPanels : kTracePanels) {
    steps_ = {HUGE_VAL, -HUGE_VAL};
    for (std::size_t run = 0; run < runs_.size(); ++run) {
      const std::vector<std::int64_t>& steps = runs_[run].curves.steps;
      if (steps.empty()) continue;
      steps_ = {std::min(steps_.low, static_cast<double>(steps.front())),
                std::max(steps_.high, static_cast<double>(steps.back()))};
      if (runs_.size() > 1 && run + kMostLegendEntries >= runs_.size())
        legend_.push_back({runs_[run].title, runInk(run)});
    }
    steps_.high = std::max(steps_.high, steps_.low + 4);
  }

  std::optional<Domain> domain() const override { return Domain{steps_, steps_, 4}; }
  float naturalHeight(float /*width*/) const override { return 340; }

  Scene draw(const Viewport& viewport) const override {
    constexpr float kGutter = 52, kHeading = 24;
    Scene scene{.size = viewport.size};
    const float bottom = scene.size.height - kAxisHeight - 4 - legendHeight(scene.size.width, legend_);
    scene.plot = {kGutter, kHeading, scene.size.width - kGutter - kMargin - 4,
                  std::max(bottom - kHeading, 40.0F)};
    const Ticks ticks = roundTicks(viewport.window, scene.plot.width / 60, 1);
    const float pitch = std::floor(scene.plot.bottom() / panels_.size());
    float top = 0;
    for (const Panel& panel : panels_) {
      addCaption(scene, top, panel.heading, top == 0 ? "by step" : "");
      const Box plot{scene.plot.x, top + kHeading + 4, scene.plot.width, pitch - kHeading - 4};
      const bool last = &panel == &panels_.back();
      addBottomAxis(scene, plot, viewport.window, last ? ticks : Ticks{},
                    [](double step) { return fmt::format("{:.0f}", step); });
      drawPanel(scene, plot, viewport.window, panel);
      top += pitch;
    }
    for (const RunCurves& run : runs_) addHits(scene, viewport.window, run);
    addLegend(scene, scene.plot.bottom() + kAxisHeight, legend_);
    return scene;
  }

private:
  Range rangeOf(const Panel& panel, Range window) const {
    Range range{panel.fromZero ? 0 : HUGE_VAL, -HUGE_VAL};
    for (const RunCurves& run : runs_)
      for (auto [i, end] = indicesIn(run.curves, window); i < end; ++i)
        if (const double value = (run.curves.*panel.values)[i]; std::isfinite(value))
          range = {std::min(range.low, value), std::max(range.high, value)};
    if (range.high < range.low) return {};
    const double slack = std::max({range.length() * 0.06, std::abs(range.high) * 1e-3, 1e-9});
    return {panel.fromZero ? 0 : range.low - slack, range.high + slack};
  }

  void drawPanel(Scene& scene, const Box& plot, Range window, const Panel& panel) const {
    const Range range = rangeOf(panel, window);
    addLeftAxis(scene, plot, range, roundTicks(range, std::max(plot.height / 20, 2.5F)), panel.text);
    const Scale xOf = across(plot, window), yOf = upwards(plot, range);
    for (std::size_t run = 0; run < runs_.size(); ++run) {
      const Curves& curves = runs_[run].curves;
      Polyline line{.ink = runInk(run), .width = 1.6F};
      float markedTo = -HUGE_VALF;
      for (auto [i, end] = indicesIn(curves, window); i < end; ++i) {
        const float x = xOf(static_cast<double>(curves.steps[i]));
        const double value = (curves.*panel.values)[i];
        if (std::isfinite(value)) {
          extend(line.points, {x, yOf(value)});
        } else if (x >= markedTo) {
          scene.shapes.push_back({{std::floor(x), plot.bottom() - 6, 2, 6}, Ink::Bad});
          markedTo = x + 1;
        }
      }
      if (line.points.empty()) continue;
      scene.shapes.push_back({{line.points.back().x - 2, line.points.back().y - 2, 4, 4}, line.ink});
      scene.lines.push_back(std::move(line));
    }
  }

  void addHits(Scene& scene, Range window, const RunCurves& run) const {
    const Scale xOf = across(scene.plot, window);
    const float width = std::max(scene.plot.width / static_cast<float>(window.length()), 3.0F);
    float coveredTo = -HUGE_VALF;
    for (auto [index, end] = indicesIn(run.curves, window); index < end; ++index) {
      const std::int64_t step = run.curves.steps[index];
      const float x = xOf(static_cast<double>(step));
      if (x < coveredTo) continue;
      coveredTo = x + width / 2;
      scene.hits.push_back({Box{x - width / 2, scene.plot.y, width, scene.plot.height}.clippedTo(scene.plot),
                            [&run, i = index] { return tooltipOf(run, i); },
                            [step, own = &run == &runs_.back()] {
                              return own ? Pick{{.steps = StepRange{step, step}}, "timeline"} : Pick{};
                            }});
    }
  }

  std::vector<RunCurves> runs_;
  Panels panels_;
  std::vector<LegendEntry> legend_;
  Range steps_;
};

}  // namespace

RunCurves titledCurvesOf(const RunReader& run) {
  return {runTitle(run.info(), run.path().stem().string()), curvesOf(run)};
}

std::vector<RunCurves> ancestorCurvesOf(const RunReader& run) {
  std::vector<RunCurves> runs;
  try {
    for (std::string parent = run.info().parent; !parent.empty() && runs.size() < kMostAncestors;) {
      const RunReader earlier(parent);
      runs.insert(runs.begin(), titledCurvesOf(earlier));
      parent = earlier.info().parent;
    }
  } catch (const std::invalid_argument&) {
    return runs;  // A run stands alone once its parent is moved or deleted.
  }
  return runs;
}

ChartPtr curvesChart(std::vector<RunCurves> runs) {
  if (std::ranges::all_of(runs, [](const RunCurves& run) { return run.curves.steps.empty(); }))
    return emptyChart("No finished step", "Loss and throughput appear when the first step ends.");
  return std::make_shared<CurvesChart>(std::move(runs));
}

}  // namespace weft

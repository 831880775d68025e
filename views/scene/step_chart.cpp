#include "views/scene/step_chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "views/scene/chart_parts.h"
#include "views/scene/figures.h"
#include "views/scene/marks.h"

namespace weft {
namespace {

constexpr float kGutter = 62, kCaption = 28, kBetween = kCaption + 8;

/// The slowest of the steps that share a column of pixels, so that one spike in a million stays visible.
struct Column {
  float left, right;
  const StepRow* step;
};

class StepChart final : public Chart {
public:
  explicit StepChart(StepHistory history) : history_(std::move(history)) {
    std::vector<std::int64_t> times;
    for (const StepRow& step : history_.steps) times.push_back(step.durNs());
    std::ranges::sort(times);
    medianNs_ = static_cast<double>(times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
    // A slow first step or a checkpoint must not flatten all the others.
    topNs_ = std::max(std::min(static_cast<double>(times.back()), 3 * medianNs_) * 1.05, 1.0);
    for (std::size_t part = 0; part < history_.parts.size(); ++part)
      parts_.push_back({history_.parts[part], partInk(part)});
  }

  std::optional<Domain> domain() const override {
    constexpr double kFewest = 8;
    const double low = static_cast<double>(history_.steps.front().step) - 0.5;
    const Range whole{low, std::max(static_cast<double>(history_.steps.back().step) + 0.5, low + kFewest)};
    return Domain{whole, whole, kFewest};
  }
  float naturalHeight(float /*width*/) const override { return showsMix() ? 320 : 200; }

  Scene draw(const Viewport& viewport) const override {
    Scene scene{.size = viewport.size};
    scene.plot = {kGutter, kCaption, std::max(scene.size.width - kGutter - kMargin, 1.0F),
                  std::max(scene.size.height - kCaption - kAxisHeight - 4, 2 * kCaption)};
    const Box& plot = scene.plot;
    const Scale xOf = across(plot, viewport.window);
    const Box times{plot.x, plot.y, plot.width,
                    showsMix() ? std::round((plot.height - kBetween) * 0.58F) : plot.height};
    const Box mix{plot.x, times.bottom() + kBetween, plot.width, plot.bottom() - times.bottom() - kBetween};
    const std::vector<Column> columns = columnsIn(xOf);

    addBottomAxis(scene, {plot.x, plot.bottom(), plot.width, 0}, viewport.window,
                  roundTicks(viewport.window, plot.width / 70, 1),
                  [](double step) { return fmt::format("{:.0f}", step); });
    scene.labels.push_back({{kMargin, plot.bottom() + 11}, "step", Ink::Muted});
    drawTimes(scene, times, columns);
    if (showsMix()) drawMix(scene, mix, xOf);
    markSelection(scene, times, viewport);
    if (showsMix()) markSelection(scene, mix, viewport);

    for (const Column& column : columns)
      scene.hits.push_back(
          {{column.left, plot.y, column.right - column.left, plot.height},
           [this, step = column.step] { return tooltipOf(*step); },
           [step = column.step->step] { return Pick{{.steps = StepRange{step, step}}, "timeline"}; }});
    scene.ruler = {plot.x, plot.bottom(), plot.width, kAxisHeight};
    scene.brush = [this, area = plot, window = viewport.window](const Box& box) {
      const StepRange steps = stepsUnder(box, area, window);
      const std::int64_t first = history_.steps.front().step, last = history_.steps.back().step;
      return Selection{
          .steps = StepRange{std::clamp(steps.first, first, last), std::clamp(steps.last, first, last)}};
    };
    return scene;
  }

private:
  bool showsMix() const { return history_.parts.size() > 1; }

  /// Null if there is none for this very step.
  const StepHistory::Detail* detailOf(std::int64_t step) const {
    const auto found = history_.details.find(step);
    return found == history_.details.end() ? nullptr : &found->second;
  }

  std::vector<Column> columnsIn(const Scale& xOf) const {
    const auto number = [](const StepRow& step) { return static_cast<double>(step.step); };
    const std::span<const StepRow> seen{
        std::ranges::upper_bound(history_.steps, xOf.values.low - 0.5, {}, number),
        std::ranges::lower_bound(history_.steps, xOf.values.high + 0.5, {}, number)};
    std::vector<Column> columns;
    for (const StepRow& step : seen) {
      const float left = std::round(std::max(xOf(number(step) - 0.5), xOf.from));
      const float right = std::max(std::round(std::min(xOf(number(step) + 0.5), xOf.to)), left + 1);
      if (columns.empty() || columns.back().left != left)
        columns.push_back({left, right, &step});
      else if (step.durNs() > columns.back().step->durNs())
        columns.back().step = &step;
    }
    return columns;
  }

  /// On one line, so without its legend where that does not fit.
  static void addHeadingAt(Scene& scene, float top, const std::string& heading, const std::string& remark,
                           const std::vector<LegendEntry>& legend) {
    for (const auto& [words, entries] : {std::pair{remark, legend}, {"", legend}, {remark, {}}}) {
      Scene line{.size = scene.size};
      if (addHeading(line, heading, words, entries) > kCaption) continue;
      place(scene, std::move(line), {0, top});
      return;
    }
  }

  static void markSelection(Scene& scene, const Box& plot, const Viewport& viewport) {
    const std::optional<StepRange>& chosen = viewport.selection.steps;
    if (!chosen) return;
    const Scale xOf = across(plot, viewport.window);
    const float left = std::clamp(xOf(static_cast<double>(chosen->first) - 0.5), plot.x, plot.right());
    const float right = std::clamp(xOf(static_cast<double>(chosen->last) + 0.5), plot.x, plot.right());
    addVeil(scene, {plot.x, plot.y, left - plot.x, plot.height});
    addVeil(scene, {right, plot.y, plot.right() - right, plot.height});
    addStepBand(scene, viewport.selection, plot, viewport.window);
  }

  void drawTimes(Scene& scene, const Box& plot, const std::vector<Column>& columns) const {
    const Ticks ticks = roundTicks({0, topNs_}, std::max(plot.height / 40, 2.5F), 1);
    addLeftAxis(scene, plot, {0, topNs_}, ticks, timeTickText(ticks));
    const Scale yOf = upwards(plot, {0, topNs_});
    // Idle time is told apart only where every step has it.
    const bool splits = history_.stride == 1 && std::ranges::any_of(history_.details, [](const auto& detail) {
                          return detail.second.idleFraction.has_value();
                        });
    for (const Column& column : columns) {
      const auto ns = static_cast<double>(column.step->durNs());
      const StepHistory::Detail* detail = splits ? detailOf(column.step->step) : nullptr;
      const double idle = detail != nullptr ? detail->idleFraction.value_or(0) : 0;
      const float width = column.right - column.left - (column.right - column.left >= 4 ? 1 : 0);
      const float top = std::round(yOf(std::min(ns, topNs_)));
      const float busy = std::round(yOf(std::min(ns * (1 - idle), topNs_)));
      const bool unknown = splits && (detail == nullptr || !detail->idleFraction);
      scene.shapes.push_back(
          {{column.left, busy, width, plot.bottom() - busy}, unknown ? Ink::Grey : Ink::Sky});
      if (busy > top)
        scene.shapes.push_back({{column.left, top, width, busy - top}, Ink::Grey, Fill::Hatched});
      if (ns > topNs_) addMarker(scene, {column.left + width / 2, plot.y}, Marker::Diamond, Ink::Bad);
    }
    std::vector<LegendEntry> legend;
    if (splits) legend = {{"work", Ink::Sky}, {"idle", Ink::Grey, Fill::Hatched}};
    addHeadingAt(scene, 0, "Step time", "over the run", legend);
  }

  void drawMix(Scene& scene, const Box& plot, const Scale& xOf) const {
    addHeadingAt(scene, plot.y - kCaption, "Modality mix",
                 history_.stride == 1 ? "share of the FLOP"
                                      : fmt::format("share of the FLOP, in one step of {}", history_.stride),
                 parts_);
    addLeftAxis(scene, plot, {0, 1},
                {plot.height < 50 ? std::vector{0.0, 1.0} : std::vector{0.0, 0.5, 1.0}, 0.5},
                [](double share) { return fmt::format("{:.0f}%", 100 * share); });
    const Scale yOf = upwards(plot, {0, 1});
    for (const auto& [step, detail] : history_.details) {
      const std::int64_t end = std::min(step + history_.stride, history_.steps.back().step + 1);
      const float left = std::round(xOf(static_cast<double>(step) - 0.5));
      const float width = std::round(xOf(static_cast<double>(end) - 0.5)) - left;
      double below = 0;
      for (std::size_t part = 0; part < detail.shares.size(); ++part) {
        const float bottom = std::round(yOf(below)), top = std::round(yOf(below += detail.shares[part]));
        const Box box = Box{left, top, width - (width >= 4 ? 1 : 0), bottom - top}.clippedTo(plot);
        if (!box.empty()) scene.shapes.push_back({box, partInk(part)});
      }
    }
  }

  std::string tooltipOf(const StepRow& step) const {
    const auto ns = static_cast<double>(step.durNs());
    std::string text = fmt::format("Step {}\n{}", step.step, durationText(ns));
    if (medianNs_ > 0) text += fmt::format(", {:.2f}× the median", ns / medianNs_);
    const StepHistory::Detail* detail = detailOf(step.step);
    if (detail == nullptr) return text;
    if (detail->idleFraction) text += fmt::format("\n{} idle", percentText(*detail->idleFraction));
    for (std::size_t part = 0; part < detail->shares.size(); ++part)
      text += fmt::format("\n{}: {} of the FLOP", shortName(history_.parts[part]),
                          percentText(detail->shares[part]));
    return text;
  }

  StepHistory history_;
  std::vector<LegendEntry> parts_;
  double medianNs_, topNs_;
};

}  // namespace

ChartPtr stepChart(StepHistory history) {
  if (history.steps.empty())
    return emptyChart("No steps yet", "Each step's time and modality mix appear here as it ends.");
  return std::make_shared<StepChart>(std::move(history));
}

}  // namespace weft

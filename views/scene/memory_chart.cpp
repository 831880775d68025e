#include "views/scene/memory_chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "views/scene/chart_parts.h"
#include "views/scene/figures.h"
#include "views/scene/marks.h"
#include "views/scene/rank_bars.h"

namespace weft {
namespace {

constexpr float kGutter = 66;

ChartPtr noMemoryChart(const RunMemory& memory) {
  if (memory.steps.steps.empty()) return emptyChart("No finished step", "Memory appears when a step ends.");
  return emptyChart(
      "No memory figures",
      "This run has no counter memory.peak_bytes for these steps and ranks. Jobs that Weft trains "
      "record it in every step.");
}

const RankMemory& fullestOf(const RunMemory& memory) {
  return *std::ranges::max_element(memory.ranks, {}, &RankMemory::peakBytes);
}

/// Lays out the plot under `top` with its axis of bytes, and the device's size if that is near enough to
/// show.
Range addByteAxis(Scene& scene, float top, const RunMemory& memory) {
  scene.plot = {kGutter, top + 10, std::max(scene.size.width - kGutter - kMargin - 4, 8.0F),
                std::max(scene.size.height - top - 12 - kAxisHeight, 8.0F)};
  const double peak = std::max(fullestOf(memory).peakBytes, 1.0);
  const bool showsDevice = memory.deviceBytes && *memory.deviceBytes < 3 * peak;
  const Range range{0, 1.1 * std::max(peak, showsDevice ? *memory.deviceBytes : 0)};
  addLeftAxis(scene, scene.plot, range, byteTicks(range, std::max(scene.plot.height / 32, 2.5F)), bytesText);
  if (!showsDevice) return range;
  const float y = std::round(upwards(scene.plot, range)(*memory.deviceBytes));
  scene.lines.push_back({{{scene.plot.x, y}, {scene.plot.right(), y}}, Ink::Critical, 1.5F});
  scene.labels.push_back({{scene.plot.right(), y - 8},
                          "the device holds " + bytesText(*memory.deviceBytes),
                          Ink::Critical,
                          Align::Right});
  return range;
}

class MemoryChart final : public Chart {
public:
  MemoryChart(RunMemory memory, const Selection& selection) : memory_(std::move(memory)) {
    for (const RankMemory& rank : memory_.ranks) ranks_.push_back(rank.rank);
    ranks_ = ranksToShow(std::move(ranks_), selection);
    std::erase_if(memory_.ranks,
                  [this](const RankMemory& rank) { return !std::ranges::binary_search(ranks_, rank.rank); });
    const auto anyHas = [this](double RankMemory::* bytes) {
      return std::ranges::any_of(memory_.ranks, [bytes](const RankMemory& rank) { return rank.*bytes > 0; });
    };
    hasState_ = anyHas(&RankMemory::stateBytes);
    if (hasState_) legend_.push_back({"weights and optimizer", Ink::Blue});
    if (anyHas(&RankMemory::encoderBytes)) legend_.push_back({"encoder activations", Ink::Orange});
    if (hasState_) legend_.push_back({"LLM activations, buffers", Ink::Sky});
  }

  float naturalHeight(float /*width*/) const override { return 280; }

  Scene draw(const Viewport& viewport) const override {
    Scene scene{.size = viewport.size};
    const RankMemory& fullest = fullestOf(memory_);
    const std::string remark = fmt::format("{}{} on rank {}, {}", bytesText(fullest.peakBytes),
                                           shareText(fullest), fullest.rank, sampledText(memory_.steps));
    const Range range =
        addByteAxis(scene, addHeading(scene, "Peak memory by rank", remark, legend_), memory_);
    const RankBars bars(ranks_, scene.plot);
    for (int bar = 0; bar < bars.count(); ++bar) {
      const RankMemory& rank =
          memory_.ranks[bars.largestOf(bar, [this](std::size_t at) { return memory_.ranks[at].peakBytes; })];
      const double encoders = std::min(rank.encoderBytes, rank.peakBytes - rank.stateBytes);
      const std::array<std::pair<Ink, double>, 3> stack{
          {{Ink::Blue, rank.stateBytes},
           {Ink::Orange, encoders},
           {Ink::Sky, rank.peakBytes - rank.stateBytes - encoders}}};
      bars.addStack(scene, bar, range, stack);
      if (const Box slot = bars.slotOf(bar); slot.width >= 64)
        scene.labels.push_back({{slot.center().x, upwards(slot, range)(rank.peakBytes) - 8},
                                bytesText(rank.peakBytes),
                                Ink::Text,
                                Align::Center});
      scene.hits.push_back({bars.slotOf(bar), [this, &rank] { return tooltip(rank); },
                            [&rank] { return Pick{{.ranks = {rank.rank}}, "timeline"}; }});
    }
    bars.addAxis(scene);
    bars.addSelection(scene, viewport.selection);
    scene.ruler = scene.plot;
    scene.brush = [bars](const Box& dragged) { return Selection{.ranks = bars.ranksIn(dragged)}; };
    return scene;
  }

private:
  std::string shareText(const RankMemory& rank) const {
    return memory_.deviceBytes ? fmt::format(" ({})", percentText(rank.peakBytes / *memory_.deviceBytes))
                               : "";
  }

  std::string tooltip(const RankMemory& rank) const {
    std::string text = fmt::format("Rank {}: {}{}\nat its peak, in step {}", rank.rank,
                                   bytesText(rank.peakBytes), shareText(rank), rank.step);
    if (hasState_) text += "\nweights, gradients and optimizer: " + bytesText(rank.stateBytes);
    if (rank.encoderBytes > 0) text += "\nencoder activations: up to " + bytesText(rank.encoderBytes);
    return text;
  }

  RunMemory memory_;
  std::vector<int> ranks_;
  std::vector<LegendEntry> legend_;
  bool hasState_ = false;
};

class MemoryHistoryChart final : public Chart {
public:
  MemoryHistoryChart(RunMemory memory, const Selection& selection) : memory_(std::move(memory)) {
    remark_ = (selection.ranks.empty() ? "all ranks" : ranksText(selection.ranks)) + ", " +
              sampledText(memory_.steps);
    if (memory_.ranks.size() > 1)
      legend_ = {{"highest", Ink::Vermilion}, {"mean", Ink::Accent}, {"lowest", Ink::Grey}};
  }

  std::optional<Domain> domain() const override {
    const auto first = static_cast<double>(memory_.history.front().step);
    const Range steps{first - 0.5,
                      std::max(static_cast<double>(memory_.history.back().step), first + 3) + 0.5};
    return Domain{steps, steps, 4};
  }

  float naturalHeight(float /*width*/) const override { return 240; }

  Scene draw(const Viewport& viewport) const override {
    Scene scene{.size = viewport.size};
    const Range range =
        addByteAxis(scene, addHeading(scene, "Peak memory by step", remark_, legend_), memory_);
    const Box plot = scene.plot;
    const Range window = viewport.window;
    addBottomAxis(scene, plot, window, roundTicks(window, plot.width / 70, 1),
                  [](double step) { return fmt::format("{:.0f}", step); });
    addStepBand(scene, viewport.selection, plot, window);
    if (memory_.ranks.size() > 1) {
      addCurve(scene, window, range, &StepMemory::lowestBytes, Ink::Grey);
      addCurve(scene, window, range, &StepMemory::meanBytes, Ink::Accent);
    }
    addCurve(scene, window, range, &StepMemory::highestBytes, Ink::Vermilion);
    addHits(scene, window);
    scene.ruler = {plot.x, plot.bottom(), plot.width, kAxisHeight};
    scene.brush = [plot, window](const Box& dragged) { return Selection{stepsUnder(dragged, plot, window)}; };
    return scene;
  }

private:
  void addCurve(Scene& scene, Range window, Range range, double StepMemory::* bytes, Ink ink) const {
    const Scale xOf = across(scene.plot, window), yOf = upwards(scene.plot, range);
    Polyline line{.ink = ink, .width = 1.6F};
    for (const StepMemory& step : memory_.history)
      extendLine(line.points, {xOf(static_cast<double>(step.step)), yOf(step.*bytes)});
    addLineIn(scene, line, scene.plot);
    if (scene.plot.contains(line.points.back())) addMarker(scene, line.points.back(), Marker::Dot, ink, 3);
  }

  /// Each step has the room up to half way to its neighbours.
  void addHits(Scene& scene, Range window) const {
    const std::vector<StepMemory>& history = memory_.history;
    const Scale xOf = across(scene.plot, window);
    float left = xOf(static_cast<double>(history.front().step) - 0.5);
    for (std::size_t index = 0; index < history.size(); ++index) {
      const StepMemory& step = history[index];
      const std::int64_t next = index + 1 < history.size() ? history[index + 1].step : step.step + 1;
      const float right = xOf(static_cast<double>(step.step + next) / 2);
      const Box box = Box{left, scene.plot.y, right - left, scene.plot.height}.clippedTo(scene.plot);
      left = right;
      if (box.empty()) continue;
      scene.hits.push_back({box, [this, &step] { return tooltip(step); },
                            [&step] { return Pick{{StepRange{step.step, step.step}}, "pipeline"}; }});
    }
  }

  std::string tooltip(const StepMemory& step) const {
    const std::string text =
        fmt::format("Step {}\n{} on rank {}", step.step, bytesText(step.highestBytes), step.highestRank);
    return memory_.ranks.size() == 1 ? text
                                     : text + fmt::format("\nmean {}, lowest {}", bytesText(step.meanBytes),
                                                          bytesText(step.lowestBytes));
  }

  RunMemory memory_;
  std::string remark_;
  std::vector<LegendEntry> legend_;
};

}  // namespace

ChartPtr memoryChart(const RunReader& run, const Selection& selection) {
  RunMemory memory = memoryOf(run, selection.steps.value_or(StepRange{}));
  if (memory.ranks.empty()) return noMemoryChart(memory);
  return std::make_shared<MemoryChart>(std::move(memory), selection);
}

ChartPtr memoryHistoryChart(const RunReader& run, const Selection& selection) {
  RunMemory memory = memoryOf(run, selection.steps.value_or(StepRange{}), selection.ranks);
  if (memory.ranks.empty()) return noMemoryChart(memory);
  return std::make_shared<MemoryHistoryChart>(std::move(memory), selection);
}

}  // namespace weft

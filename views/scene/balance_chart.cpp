#include "views/scene/balance_chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "views/scene/axes.h"
#include "views/scene/figures.h"
#include "views/scene/text.h"

namespace weft {
namespace {

enum class Order : std::uint8_t { Before, After };

constexpr std::size_t kMostLegendEntries = 8;

Ink partInk(std::size_t part) { return part == 0 ? Ink::Blue : seriesInk(part - 1); }

class BalanceChart final : public Chart {
public:
  BalanceChart(RunBalance balance, StepRange steps, LoadMeasure measure)
      : balance_(std::move(balance)), steps_(steps), measure_(measure) {
    for (std::size_t part = 0; part < std::min(balance_.parts.size(), kMostLegendEntries); ++part)
      legend_.push_back({balance_.parts[part].part, partInk(part)});
    for (int rank = 0; rank < ranks(); ++rank)
      highest_ = std::max({highest_, total(rank, Order::Before), total(rank, Order::After)});
  }

  float naturalHeight(float /*width*/) const override { return 300; }

  Scene draw(const Viewport& viewport) const override {
    constexpr float kGutter = 52, kGap = 14, kHeadings = 32;
    Scene scene{.size = viewport.size};
    const bool cost = measure_ == LoadMeasure::Cost;
    const float top = addCaption(scene, 0, cost ? "Forward FLOP by rank" : "Tokens by rank",
                                 (balance_.steps > 1 ? "mean of " : "") + stepsText(steps_)) +
                      kHeadings;
    const float bottom = scene.size.height - kAxisHeight - 4 - legendHeight(scene.size.width, legend_);
    const Box plot{kGutter, top, scene.size.width - kGutter - kMargin, std::max(bottom - top, 8.0F)};
    const Range range{0, highest_ * 1.04};
    addLeftAxis(scene, plot, range, roundTicks(range, plot.height / 20, 1), countText);
    const float width = std::floor((plot.width - kGap) / 2);
    drawPanel(scene, {plot.x, plot.y, width, plot.height}, range, Order::Before);
    drawPanel(scene, {plot.right() - width, plot.y, width, plot.height}, range, Order::After);
    addLegend(scene, plot.bottom() + kAxisHeight, legend_);
    return scene;
  }

private:
  int ranks() const { return static_cast<int>(balance_.parts.front().ranks.size()); }

  double amount(const RankLoad& load, Order order) const {
    if (measure_ == LoadMeasure::Cost) return order == Order::Before ? load.costBefore : load.cost;
    return order == Order::Before ? load.tokensBefore : load.tokens;
  }

  double total(int rank, Order order) const {
    double sum = 0;
    for (const PartBalance& part : balance_.parts) sum += amount(part.ranks.at(rank), order);
    return sum;
  }

  std::string imbalanceText(Order order) const {
    const bool before = order == Order::Before;
    const PartBalance& first = balance_.parts.front();
    std::string llm = fmt::format("LLM {:.2f}×", before ? first.imbalanceBefore : first.imbalance);
    if (balance_.parts.size() == 1) return llm;
    return fmt::format("encoders {:.2f}×  {}",
                       before ? balance_.encoderImbalanceBefore : balance_.encoderImbalance, llm);
  }

  std::string tooltip(int rank, Order order) const {
    const bool before = order == Order::Before;
    std::string text = fmt::format("Rank {}, {} reordering", rank, before ? "before" : "after");
    for (const PartBalance& part : balance_.parts) {
      const RankLoad& load = part.ranks.at(rank);
      text += fmt::format("\n{}: {}, {:.0f} tokens", shortName(part.part),
                          flopsText(before ? load.costBefore : load.cost),
                          before ? load.tokensBefore : load.tokens);
    }
    return text;
  }

  void drawPanel(Scene& scene, const Box& panel, Range range, Order order) const {
    const float middle = panel.center().x;
    const char* heading = order == Order::Before ? "Before reordering" : "After reordering";
    scene.labels.push_back({{middle, panel.y - 25}, elided(heading, panel.width), Ink::Text, Align::Center});
    scene.labels.push_back(
        {{middle, panel.y - 11}, elided(imbalanceText(order), panel.width + 12), Ink::Muted, Align::Center});
    scene.hits.push_back({{panel.x, panel.y - 32, panel.width, 30}, [this, order] {
                            return imbalanceText(order) +
                                   "\nThe busiest rank's cost over the mean cost; 1.00× is even.";
                          }});
    scene.shapes.push_back({{panel.x, panel.bottom(), panel.width, 1}, Ink::Axis});

    const int perBar =
        static_cast<int>(std::ceil(static_cast<float>(ranks()) / std::max(panel.width / 2, 1.0F)));
    const int bars = (ranks() + perBar - 1) / perBar;
    const float pitch = panel.width / static_cast<float>(bars);
    const auto labelEvery =
        std::llround(roundTicks({0, static_cast<double>(bars)}, panel.width / 34, 1).spacing);
    for (int bar = 0; bar < bars; ++bar) {
      int busiest = bar * perBar;
      for (int rank = busiest; rank < std::min((bar + 1) * perBar, ranks()); ++rank)
        if (total(rank, order) > total(busiest, order)) busiest = rank;
      const float left = std::round(panel.x + pitch * static_cast<float>(bar));
      const Box slot{left, panel.y, std::round(panel.x + pitch * static_cast<float>(bar + 1)) - left,
                     panel.height};
      drawBar(scene, slot, range, busiest, order);
      if (bar % labelEvery != 0) continue;
      scene.labels.push_back({{slot.center().x, panel.bottom() + 10},
                              fmt::format("{}{}", pitch >= 48 ? "rank " : "", bar * perBar),
                              Ink::Muted,
                              Align::Center});
    }
  }

  void drawBar(Scene& scene, const Box& slot, Range range, int rank, Order order) const {
    const Scale scale = upwards(slot, range);
    const float width = slot.width < 4 ? slot.width : std::min(std::floor(slot.width * 0.78F), 64.0F);
    const float x = slot.x + std::floor((slot.width - width) / 2);
    double below = 0;
    for (std::size_t part = 0; part < balance_.parts.size(); ++part) {
      const float bottom = std::round(scale(below));
      below += amount(balance_.parts[part].ranks.at(rank), order);
      const float top = std::round(scale(below));
      if (top < bottom) scene.shapes.push_back({{x, top, width, bottom - top}, partInk(part)});
    }
    scene.hits.push_back({slot, [this, rank, order] { return tooltip(rank, order); }});
  }

  RunBalance balance_;
  StepRange steps_;
  LoadMeasure measure_;
  std::vector<LegendEntry> legend_;
  double highest_ = 1;
};

}  // namespace

ChartPtr balanceChart(RunBalance balance, StepRange steps, LoadMeasure measure) {
  if (balance.steps == 0 || balance.parts.empty() || balance.parts.front().ranks.empty())
    return emptyChart(
        "No loads to show",
        "Move the timeline onto a finished step of a Weft job to see each rank's share of its samples.");
  return std::make_shared<BalanceChart>(std::move(balance), steps, measure);
}

}  // namespace weft

#include "views/scene/balance_chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "views/scene/chart_parts.h"
#include "views/scene/figures.h"
#include "views/scene/rank_bars.h"
#include "views/scene/text.h"

namespace weft {
namespace {

enum class Order : std::uint8_t { Before, After };

constexpr std::size_t kMostLegendEntries = 8;

class BalanceChart final : public Chart {
public:
  BalanceChart(RunBalance balance, SampledSteps steps, const Selection& selection, LoadMeasure measure)
      : balance_(std::move(balance)),
        steps_(std::move(steps)),
        measure_(measure),
        ranks_(ranksToShow(ranksFrom(0, static_cast<int>(balance_.parts.front().ranks.size())), selection)) {
    for (std::size_t part = 0; part < std::min(balance_.parts.size(), kMostLegendEntries); ++part)
      legend_.push_back({balance_.parts[part].part, partInk(part)});
    for (const int rank : ranks_)
      highest_ = std::max({highest_, total(rank, Order::Before), total(rank, Order::After)});
  }

  float naturalHeight(float /*width*/) const override { return 300; }

  Scene draw(const Viewport& viewport) const override {
    constexpr float kGutter = 56, kGap = 22, kHeadings = 34;
    Scene scene{.size = viewport.size};
    const char* heading = measure_ == LoadMeasure::Cost ? "Forward FLOP by rank" : "Tokens by rank";
    const float top = addHeading(scene, heading, meanText(steps_), legend_) + kHeadings;
    scene.plot = {kGutter, top, scene.size.width - kGutter - kMargin,
                  std::max(scene.size.height - kAxisHeight - 2 - top, 8.0F)};
    const Box& plot = scene.plot;
    const Range range{0, highest_ * 1.04};
    addLeftAxis(scene, plot, range, roundTicks(range, std::max(plot.height / 28, 2.5F), 1), countText);
    const float width = std::floor((plot.width - kGap) / 2);
    const Box left{plot.x, plot.y, width, plot.height},
        right{plot.right() - width, plot.y, width, plot.height};
    drawPanel(scene, left, range, Order::Before, viewport.selection);
    drawPanel(scene, right, range, Order::After, viewport.selection);
    scene.ruler = plot;
    scene.brush = [this, left, right](const Box& dragged) {
      const Box& panel = dragged.center().x < right.x ? left : right;
      return Selection{.ranks = RankBars(ranks_, panel).ranksIn(dragged)};
    };
    return scene;
  }

private:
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

  std::string tooltip(int rank, Order order, int among) const {
    const bool before = order == Order::Before;
    std::string text = fmt::format("Rank {}, {} reordering", rank, before ? "before" : "after");
    for (const PartBalance& part : balance_.parts) {
      const RankLoad& load = part.ranks.at(rank);
      text += fmt::format("\n{}: {}, {:.0f} tokens", shortName(part.part),
                          flopsText(before ? load.costBefore : load.cost),
                          before ? load.tokensBefore : load.tokens);
    }
    return among > 1 ? text + fmt::format("\nThe busiest of {} ranks here", among) : text;
  }

  void drawPanel(Scene& scene, const Box& panel, Range range, Order order, const Selection& selection) const {
    const float middle = panel.center().x;
    const char* heading = order == Order::Before ? "Before reordering" : "After reordering";
    scene.labels.push_back({{middle, panel.y - 25}, elided(heading, panel.width), Ink::Text, Align::Center});
    scene.labels.push_back(
        {{middle, panel.y - 10}, elided(imbalanceText(order), panel.width + 12), Ink::Muted, Align::Center});
    scene.hits.push_back({{panel.x, panel.y - 32, panel.width, 30}, [this, order] {
                            return imbalanceText(order) +
                                   "\nThe busiest rank's cost over the mean cost; 1.00× is even.";
                          }});
    const RankBars bars(ranks_, panel);
    std::vector<std::pair<Ink, double>> stack(balance_.parts.size());
    for (int bar = 0; bar < bars.count(); ++bar) {
      const int rank = ranks_[bars.largestOf(bar, [&](std::size_t at) { return total(ranks_[at], order); })];
      for (std::size_t part = 0; part < stack.size(); ++part)
        stack[part] = {partInk(part), amount(balance_.parts[part].ranks.at(rank), order)};
      bars.addStack(scene, bar, range, stack);
      scene.hits.push_back(
          {bars.slotOf(bar),
           [this, rank, order, among = bars.ranksPerBar()] { return tooltip(rank, order, among); },
           [rank] { return Pick{{.ranks = {rank}}, "timeline"}; }});
    }
    bars.addAxis(scene);
    bars.addSelection(scene, selection);
  }

  RunBalance balance_;
  SampledSteps steps_;
  LoadMeasure measure_;
  std::vector<int> ranks_;
  std::vector<LegendEntry> legend_;
  double highest_ = 1;
};

}  // namespace

ChartPtr balanceChart(const RunReader& run, const Selection& selection, LoadMeasure measure) {
  SampledSteps steps = stepsForLoads(run, selection.steps.value_or(StepRange{}));
  RunBalance balance = balanceOf(run, steps);
  return balanceChart(std::move(balance), std::move(steps), selection, measure);
}

ChartPtr balanceChart(RunBalance balance, SampledSteps steps, const Selection& selection,
                      LoadMeasure measure) {
  if (balance.steps == 0 || balance.parts.empty() || balance.parts.front().ranks.empty())
    return emptyChart("No loads to show",
                      "Select a finished step of a Weft job to see each rank's share of its samples.");
  return std::make_shared<BalanceChart>(std::move(balance), std::move(steps), selection, measure);
}

}  // namespace weft

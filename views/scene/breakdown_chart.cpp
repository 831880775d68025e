#include "views/scene/breakdown_chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include "views/scene/figures.h"
#include "views/scene/marks.h"
#include "views/scene/split_bar.h"
#include "views/scene/text.h"

namespace weft {
namespace {

constexpr std::size_t kMostBars = 16;
constexpr float kCaptionHeight = 26, kThinnestBar = 14, kThickestBar = 34;

TimeSplit meanOf(std::span<const TimeSplit> ranks) {
  TimeSplit mean;
  const auto count = static_cast<double>(ranks.size());
  for (const TimeSplit& rank : ranks) {
    for (const auto& [name, ns] : rank.workNs) mean.workNs[name] += ns / count;
    for (std::size_t cause = 0; cause < rank.idleNs.size(); ++cause)
      mean.idleNs.at(cause) += rank.idleNs.at(cause) / count;
  }
  return mean;
}

std::string scopeOf(const Breakdown& breakdown, const Selection& of) {
  if (of.steps) return (breakdown.steps == 1 ? "" : "the mean of ") + stepsText(*of.steps);
  return breakdown.steps == 1 ? "one step" : fmt::format("the mean of {} steps", breakdown.steps);
}

class BreakdownChart final : public Chart {
public:
  BreakdownChart(const Breakdown& breakdown, const Selection& of)
      : heading_(fmt::format("{} a step", durationText(breakdown.stepNs))),
        remark_(fmt::format("{} idle, in {}", percentText(breakdown.mean.totalIdleNs() / breakdown.stepNs),
                            scopeOf(breakdown, of))) {
    // A trace may lack some ranks.
    std::vector<TimeSplit> recorded, chosen;
    std::vector<int> numbers;
    for (std::size_t rank = 0; rank < breakdown.ranks.size(); ++rank) {
      const TimeSplit& split = breakdown.ranks[rank];
      if (split.totalWorkNs() + split.totalIdleNs() <= 0) continue;
      recorded.push_back(split);
      numbers.push_back(static_cast<int>(rank));
      if (!of.ranks.empty() && of.includesRank(numbers.back())) chosen.push_back(split);
    }
    const std::span<const TimeSplit> ranks = recorded;
    if (ranks.size() != 1) bars_.emplace_back("all ranks", breakdown.mean);
    const std::size_t perBar = std::bit_ceil((ranks.size() + kMostBars - 1) / kMostBars);
    if (perBar > 1 && !chosen.empty()) bars_.emplace_back(elided(ranksText(of.ranks), 130), meanOf(chosen));
    ranks_.resize(bars_.size());
    for (std::size_t first = 0; first < ranks.size(); first += perBar) {
      const std::size_t count = std::min(perBar, ranks.size() - first);
      bars_.emplace_back(count == 1 ? fmt::format("rank {}", numbers[first])
                                    : fmt::format("ranks {}–{}", numbers[first], numbers[first + count - 1]),
                         meanOf(ranks.subspan(first, count)));
      ranks_.emplace_back(numbers.data() + first, numbers.data() + first + count);
    }
    legend_ = SplitBar::legendOfAll(bars_);
    for (const SplitBar& bar : bars_) {
      fullNs_ = std::max(fullNs_, bar.totalNs());
      gutter_ = std::max(gutter_, std::ceil(textWidth(bar.name())) + kMargin + 8);
    }
  }

  float naturalHeight(float width) const override {
    return surroundings(width) + barCount() * (bars_.size() > 9 ? 20.0F : 28.0F);
  }

  Scene draw(const Viewport& viewport) const override {
    Scene scene{.size = viewport.size};
    addCaption(scene, 0, heading_, remark_);
    const float room = std::max(viewport.size.height - surroundings(viewport.size.width), kThinnestBar);
    const float pitch = std::clamp(std::floor(room / barCount()), kThinnestBar, kThickestBar);
    const Box plot{gutter_, kCaptionHeight, viewport.size.width - gutter_ - kMargin,
                   std::min(room, pitch * barCount())};
    scene.plot = plot;
    scene.scrollRange = pitch * barCount() - plot.height;
    const Ticks ticks = roundTicks({0, fullNs_}, plot.width / 70, 1);
    addBottomAxis(scene, plot, {0, fullNs_}, ticks, timeTickText(ticks));
    float top = plot.y - viewport.scroll;
    for (std::size_t index = 0; index < bars_.size(); ++index) {
      const SplitBar& bar = bars_[index];
      const std::vector<int>& ranks = ranks_[index];
      const float gap = std::floor(pitch / 7);
      const Box lane = Box{plot.x, top + gap / 2, plot.width, pitch - gap}.clippedTo(plot);
      top += pitch;
      if (lane.height < kFontPixels / 2) continue;
      const bool chosen = !viewport.selection.ranks.empty() && std::ranges::any_of(ranks, [&](int rank) {
        return viewport.selection.includesRank(rank);
      });
      scene.labels.push_back(
          {{plot.x - 8, lane.center().y}, bar.name(), chosen ? Ink::Accent : Ink::Text, Align::Right});
      const std::size_t firstHit = scene.hits.size();
      scene.hits.push_back({{0, lane.y, plot.x, lane.height}});
      bar.draw(scene, lane, fullNs_, true);
      if (chosen)
        addHighlight(scene, {2, lane.y, lane.right() - 2, lane.height},
                     {0, 0, scene.size.width, plot.bottom()}, Ink::Accent);
      for (HitArea& hit : std::span(scene.hits).subspan(firstHit))
        hit.pick = [&ranks] { return Pick{{.ranks = ranks}, "timeline"}; };
    }
    addLegend(scene, plot.bottom() + kAxisHeight + 2, legend_);
    return scene;
  }

private:
  float barCount() const { return static_cast<float>(bars_.size()); }
  float surroundings(float width) const {
    return kCaptionHeight + kAxisHeight + 6 + legendHeight(width, legend_);
  }

  std::string heading_, remark_;
  std::vector<SplitBar> bars_;
  std::vector<std::vector<int>> ranks_;  ///< What a click on each bar selects.
  std::vector<LegendEntry> legend_;
  double fullNs_ = 1;
  float gutter_ = 0;
};

}  // namespace

ChartPtr breakdownChart(const Breakdown& breakdown, const Selection& of) {
  if (breakdown.steps == 0 || !(breakdown.stepNs > 0))
    return emptyChart("No finished step",
                      "Once a step ends, this shows its work by kind and its idle time by cause.");
  return std::make_shared<BreakdownChart>(breakdown, of);
}

}  // namespace weft

#include "views/scene/rank_bars.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace weft {
namespace {

constexpr std::size_t kMostMarkedRanks = 8;
constexpr float kNarrowestBar = 2;

int powerOfTwoAbove(float value) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::ceil(std::clamp(value, 1.0F, 1e9F)))));
}

}  // namespace

std::vector<int> ranksToShow(std::vector<int> all, const Selection& selection) {
  std::vector<int> chosen;
  std::ranges::set_intersection(all, selection.ranks, std::back_inserter(chosen));
  return chosen.size() > kMostMarkedRanks ? std::move(chosen) : std::move(all);
}

RankBars::RankBars(std::span<const int> ranks, const Box& panel)
    : ranks_(ranks),
      panel_(panel),
      perBar_(
          powerOfTwoAbove(static_cast<float>(ranks.size()) * kNarrowestBar / std::max(panel.width, 2.0F))),
      bars_((static_cast<int>(ranks.size()) + perBar_ - 1) / perBar_) {}

std::span<const int> RankBars::ranksOf(int bar) const {
  const std::span<const int> rest = ranks_.subspan(static_cast<std::size_t>(bar) * perBar_);
  return rest.first(std::min<std::size_t>(rest.size(), perBar_));
}

std::size_t RankBars::largestOf(int bar, const std::function<double(std::size_t)>& valueOf) const {
  const std::size_t first = static_cast<std::size_t>(bar) * perBar_;
  std::size_t largest = first;
  for (std::size_t index = first + 1; index < first + ranksOf(bar).size(); ++index)
    if (valueOf(index) > valueOf(largest)) largest = index;
  return largest;
}

Box RankBars::slotOf(int bar) const {
  const auto edge = [this](int index) {
    return std::round(panel_.x + panel_.width * static_cast<float>(index) / static_cast<float>(bars_));
  };
  return {edge(bar), panel_.y, edge(bar + 1) - edge(bar), panel_.height};
}

void RankBars::addStack(Scene& scene, int bar, Range range,
                        std::span<const std::pair<Ink, double>> amounts) const {
  const Box slot = slotOf(bar);
  const bool gapless = panel_.width < 6 * static_cast<float>(bars_);
  const float width = gapless ? slot.width : std::min(std::floor(slot.width * 0.8F), 84.0F);
  const Scale scale = upwards(slot, range);
  double below = 0;
  for (const auto& [ink, amount] : amounts) {
    const float bottom = std::round(scale(below));
    below += amount;
    const float top = std::round(scale(below));
    if (top < bottom)
      scene.shapes.push_back(
          {{slot.x + std::floor((slot.width - width) / 2), top, width, bottom - top}, ink});
  }
}

void RankBars::addAxis(Scene& scene) const {
  scene.shapes.push_back({{panel_.x, panel_.bottom(), panel_.width, 1}, Ink::Axis});
  const float pitch = std::max(panel_.width, 1.0F) / static_cast<float>(bars_);
  for (int bar = 0; bar < bars_; bar += powerOfTwoAbove((ranks_.back() > 99 ? 38 : 22) / pitch))
    scene.labels.push_back({{slotOf(bar).center().x, panel_.bottom() + 10},
                            fmt::format("{}{}", pitch >= 56 ? "rank " : "", ranksOf(bar).front()),
                            Ink::Muted,
                            Align::Center});
}

void RankBars::addSelection(Scene& scene, const Selection& selection) const {
  const auto included = [&selection](int rank) { return selection.includesRank(rank); };
  if (std::ranges::all_of(ranks_, included)) return;
  for (int bar = 0; bar < bars_; ++bar) {
    const Box slot = slotOf(bar);
    if (std::ranges::any_of(ranksOf(bar), included))
      scene.shapes.push_back({{slot.x, slot.bottom(), slot.width, 3}, Ink::Accent});
    else
      scene.shapes.push_back({slot, Ink::Background, Fill::Solid, 0.55F});
  }
}

std::vector<int> RankBars::ranksIn(const Box& dragged) const {
  std::vector<int> ranks;
  for (int bar = 0; bar < bars_; ++bar)
    if (const Box slot = slotOf(bar); slot.right() > dragged.x && slot.x < dragged.right())
      std::ranges::copy(ranksOf(bar), std::back_inserter(ranks));
  return ranks;
}

}  // namespace weft

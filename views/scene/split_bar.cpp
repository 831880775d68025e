#include "views/scene/split_bar.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "views/scene/activities.h"
#include "views/scene/figures.h"
#include "views/scene/text.h"

namespace weft {
namespace {

void addLabelOnStripes(Scene& scene, const Box& box, const std::string& text) {
  const float width = std::ceil(textWidth(text)) + 6, height = kFontPixels + 2;
  if (width + 16 > box.width || height > box.height) return;
  const Point middle = box.center();
  scene.shapes.push_back(
      {{std::round(middle.x - width / 2), std::round(middle.y - height / 2), width, height},
       Ink::Background});
  scene.labels.push_back({middle, text, Ink::Text, Align::Center});
}

}  // namespace

SplitBar::SplitBar(std::string name, const TimeSplit& split)
    : name_(std::move(name)), totalNs_(split.totalWorkNs() + split.totalIdleNs()) {
  for (const auto& [span, ns] : split.workNs) {
    const Work work = workNamed(span);
    segments_.push_back({static_cast<int>(work), legendOf(work), shortName(span), ns});
  }
  std::ranges::stable_sort(segments_, {}, &Segment::order);
  for (int index = 0; index < kIdleCauseCount; ++index) {
    const auto cause = static_cast<IdleCause>(index);
    segments_.push_back(
        {kWorkCount + index, legendOf(cause), fmt::format("Idle: {}", describe(cause)), split.idle(cause)});
  }
}

void SplitBar::draw(Scene& scene, const Box& lane, double fullNs, bool labelsIdle) const {
  if (!(fullNs > 0)) return;
  const Scale scale = across(lane, {0, fullNs});
  double before = 0;
  for (const Segment& segment : segments_) {
    const float left = std::round(scale(before));
    before += segment.ns;
    Shape shape{
        {left, lane.y, std::round(scale(before)) - left, lane.height}, segment.kind.ink, segment.kind.fill};
    if (shape.box.empty()) continue;
    scene.hits.push_back({shape.box, [this, &segment] {
                            return fmt::format("{}\n{}, {} of the step\n{}", segment.name,
                                               durationText(segment.ns), percentText(segment.ns / totalNs_),
                                               name_);
                          }});
    if (shape.box.width >= 4) shape.box.width -= 1;
    scene.shapes.push_back(shape);
    if (shape.box.width < 30) continue;
    const std::string share = fmt::format("{:.0f}%", 100 * segment.ns / totalNs_);
    if (shape.fill != Fill::Solid) {
      if (labelsIdle) addLabelOnStripes(scene, shape.box, share);
      continue;
    }
    const std::string_view encoder = encoderOf(segment.name);
    const std::string named = fmt::format("{} {}", encoder, share);
    addLabelOn(scene, shape, !encoder.empty() && textWidth(named) + 4 <= shape.box.width ? named : share);
  }
}

std::vector<LegendEntry> SplitBar::legendOfAll(const std::vector<SplitBar>& bars) {
  constexpr double kVisibleShare = 0.003;
  std::map<int, LegendEntry> found;
  for (const SplitBar& bar : bars)
    for (const Segment& segment : bar.segments_)
      if (segment.ns > bar.totalNs_ * kVisibleShare) found.try_emplace(segment.order, segment.kind);
  std::vector<LegendEntry> entries;
  entries.reserve(found.size());
  for (auto& [order, entry] : found) entries.push_back(std::move(entry));
  return entries;
}

}  // namespace weft

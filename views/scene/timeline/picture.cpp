#include "views/scene/timeline/picture.h"

#include <cmath>

namespace weft {
namespace {

Selection selectionIn(const TimelinePicture& picture, const Viewport& viewport, const Box& box) {
  const TimelineFrame frame(picture, viewport);
  const std::int64_t startNs = frame.timeAt(box.x);
  Selection selection{.time = TimeRange{startNs, std::max(frame.timeAt(box.right()), startNs + 1)}};
  if (box.height >= frame.layout.plot.height) return selection;
  for (const Row* row : frame.layout.visible()) {
    const Box seen = Box{box.x, row->y, 1, row->height}.clippedTo(frame.layout.areaOf(*row));
    if (seen.y > box.bottom() || seen.bottom() <= box.y) continue;
    // The row of an expanded group is only its heading.
    if (row->key.kind == RowKey::Kind::Group && picture.arrangement.expanded.contains(row->key) &&
        box.height > row->height)
      continue;
    const std::span<const int> ranks = frame.tree.ranksOf(row->key);
    selection.ranks.insert(selection.ranks.end(), ranks.begin(), ranks.end());
  }
  std::ranges::sort(selection.ranks);
  selection.ranks.erase(std::ranges::unique(selection.ranks).begin(), selection.ranks.end());
  if (selection.ranks == frame.tree.ranks()) selection.ranks.clear();
  return selection;
}

class PictureChart final : public Chart {
public:
  explicit PictureChart(TimelinePicture picture) : picture_(std::move(picture)) {}

  std::optional<Domain> domain() const override { return picture_.tree->outline().domain(); }
  float naturalHeight(float width) const override {
    return RowLayout::heightFor(*picture_.tree, picture_.arrangement, width);
  }
  float rowZoomLimit(Size size) const override {
    return RowLayout(*picture_.tree, picture_.arrangement, {size}).rowZoomLimit;
  }
  std::optional<HitArea> hitAt(const Viewport& viewport, Point point) const override {
    return hitInRows(TimelineFrame(picture_, viewport), point);
  }

  Scene draw(const Viewport& viewport) const override {
    const TimelineFrame frame(picture_, viewport);
    const Box& plot = frame.layout.plot;
    Scene scene{.size = viewport.size, .plot = plot, .scrollRange = frame.layout.scrollRange};
    addRulers(scene, frame);
    addGutter(scene, frame);
    const std::vector<LegendEntry> legend = addRows(scene, frame);
    addOverlays(scene, frame);
    if (picture_.arrangement.legend) addLegend(scene, plot.bottom() + 3, legend);
    scene.ruler = {plot.x, 0, plot.width, plot.y};
    scene.brushesRows = true;
    scene.brush = [this, viewport](const Box& box) { return selectionIn(picture_, viewport, box); };
    return scene;
  }

private:
  TimelinePicture picture_;
};

}  // namespace

Selection selectionOf(const SpanRow& span) {
  return {.ranks = {span.rank},
          .time = TimeRange{span.startNs, span.startNs + std::max<std::int64_t>(span.durNs, 1)}};
}

Selection selectionOf(const Note& note) {
  return {.ranks = note.rank < 0 ? std::vector<int>() : std::vector{note.rank},
          .time = TimeRange{note.startNs, std::max(note.endNs, note.startNs + 1)}};
}

ChartPtr pictureChart(TimelinePicture picture) {
  const RunOutline& outline = picture.tree->outline();
  if (outline.info.state == RunState::Running && outline.steps.empty() && outline.info.spans == 0)
    return emptyChart("Waiting for the workers", "The timeline appears with their first records.");
  if (outline.info.spans == 0 || outline.info.ranks <= 0)
    return emptyChart("This run recorded no spans", "Its log may say why.");
  if (picture.tree->ranks().empty()) return emptyChart("This run has none of these ranks", "Choose others.");
  return std::make_shared<PictureChart>(std::move(picture));
}

TimelineFrame::TimelineFrame(const TimelinePicture& shown, const Viewport& seen)
    : picture(shown),
      tree(*shown.tree),
      viewport(seen),
      layout(tree, shown.arrangement, seen),
      originNs(tree.outline().originNs),
      startNs(originNs + std::llround(std::floor(seen.window.low))),
      endNs(originNs + std::llround(std::ceil(seen.window.high))),
      pixelsPerNs(layout.plot.width / std::max(seen.window.length(), 1.0)) {}

float TimelineFrame::farXOf(std::int64_t timeNs) const {
  const double x = (static_cast<double>(timeNs - originNs) - viewport.window.low) * pixelsPerNs;
  return layout.plot.x + static_cast<float>(std::clamp(x, -1e6, 1e6));
}

std::int64_t TimelineFrame::timeAt(float x) const {
  return originNs + std::llround(viewport.window.low + (x - layout.plot.x) / pixelsPerNs);
}

const Band* TimelineFrame::bandOf(const Row& row) const {
  const auto found = picture.bands.find(row.key);
  return found != picture.bands.end() ? found->second.get() : nullptr;
}

}  // namespace weft

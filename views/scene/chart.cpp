#include "views/scene/chart.h"

#include <algorithm>
#include <utility>

#include "views/scene/marks.h"
#include "views/scene/text.h"

namespace weft {
namespace {

class EmptyChart final : public Chart {
public:
  EmptyChart(std::string heading, std::string advice)
      : heading_(std::move(heading)), advice_(std::move(advice)) {}
  Scene draw(const Viewport& viewport) const override;
  float naturalHeight(float /*width*/) const override { return 90; }
  bool empty() const override { return true; }

private:
  std::string heading_, advice_;
};

Scene EmptyChart::draw(const Viewport& viewport) const {
  Scene scene{.size = viewport.size};
  const float width = std::min(viewport.size.width - 32, 460.0F), middle = viewport.size.width / 2;
  const std::vector<std::string> lines = wrapped(advice_, width);
  float y = (viewport.size.height - kLineHeight * static_cast<float>(lines.size())) / 2;
  scene.labels.push_back(
      {{middle, y - 4}, elided(heading_, width, Weight::Bold), Ink::Text, Align::Center, Weight::Bold});
  for (const std::string& line : lines) {
    y += kLineHeight;
    scene.labels.push_back({{middle, y}, line, Ink::Muted, Align::Center});
  }
  return scene;
}

}  // namespace

Scene Chart::drawAtWidth(float width) const {
  return draw({{width, naturalHeight(width)}, domain().value_or(Domain{}).latest});
}

Scene scrolled(Scene scene, const Viewport& viewport, float fixedTop) {
  scene.scrollRange = std::max(scene.size.height - viewport.size.height, 0.0F);
  scene.size = viewport.size;
  const Box room{0, fixedTop, scene.size.width, scene.size.height - fixedTop};
  scene.plot = scene.plot.empty() ? room : Box{scene.plot.x, room.y, scene.plot.width, room.height};

  // Each moves a thing, and says whether it is then out of sight.
  const auto scrollBox = [&](auto& thing) {
    if (thing.box.bottom() <= fixedTop) return false;
    thing.box.y -= viewport.scroll;
    if (thing.box.y < fixedTop) {
      thing.box.height -= fixedTop - thing.box.y;
      thing.box.y = fixedTop;
    }
    return thing.box.height <= 0;
  };
  const auto scrollLabel = [&](Label& label) {
    if (label.at.y < fixedTop) return false;
    label.at.y -= viewport.scroll;
    return fixedTop > 0 && label.at.y - kFontPixels / 2 < fixedTop;
  };
  const auto isFixed = [&](const std::vector<Point>& points) {
    return std::ranges::all_of(points, [&](Point point) { return point.y <= fixedTop; });
  };
  const auto scrollPolygon = [&](Polygon& polygon) {
    if (isFixed(polygon.points)) return false;
    for (Point& point : polygon.points) point.y = std::max(point.y - viewport.scroll, fixedTop);
    return isFixed(polygon.points);
  };
  const auto scrollAll = [](auto& things, const auto& scroll) {
    for (auto& thing : std::exchange(things, {}))
      if (!scroll(thing)) things.push_back(std::move(thing));
  };
  scrollAll(scene.shapes, scrollBox);
  scrollAll(scene.hits, scrollBox);
  scrollAll(scene.labels, scrollLabel);
  scrollAll(scene.polygons, scrollPolygon);
  for (Polyline& line : std::exchange(scene.lines, {})) {
    if (isFixed(line.points)) {
      scene.lines.push_back(std::move(line));
      continue;
    }
    for (Point& point : line.points) point.y -= viewport.scroll;
    addLineIn(scene, line, room);
  }
  return scene;
}

ChartPtr emptyChart(std::string heading, std::string advice) {
  return std::make_shared<EmptyChart>(std::move(heading), std::move(advice));
}

}  // namespace weft

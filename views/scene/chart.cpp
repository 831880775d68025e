#include "views/scene/chart.h"

#include <algorithm>

#include "views/scene/text.h"

namespace weft {
namespace {

class EmptyChart final : public Chart {
public:
  EmptyChart(std::string heading, std::string advice)
      : heading_(std::move(heading)), advice_(std::move(advice)) {}
  Scene draw(const Viewport& viewport) const override;
  float naturalHeight(float /*width*/) const override { return 90; }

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

Scene scrolled(Scene scene, const Viewport& viewport) {
  scene.scrollRange = std::max(scene.size.height - viewport.size.height, 0.0F);
  scene.size = viewport.size;
  scene.plot = {0, 0, scene.size.width, scene.size.height};
  for (Shape& shape : scene.shapes) shape.box.y -= viewport.scroll;
  for (Label& label : scene.labels) label.at.y -= viewport.scroll;
  for (HitArea& hit : scene.hits) hit.box.y -= viewport.scroll;
  return scene;
}

ChartPtr emptyChart(std::string heading, std::string advice) {
  return std::make_shared<EmptyChart>(std::move(heading), std::move(advice));
}

}  // namespace weft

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

ChartPtr emptyChart(std::string heading, std::string advice) {
  return std::make_shared<EmptyChart>(std::move(heading), std::move(advice));
}

}  // namespace weft

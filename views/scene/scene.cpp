#include "views/scene/scene.h"

#include <algorithm>

namespace weft {

Box Box::clippedTo(const Box& bounds) const {
  const float left = std::max(x, bounds.x), top = std::max(y, bounds.y);
  return {left, top, std::min(right(), bounds.right()) - left, std::min(bottom(), bounds.bottom()) - top};
}

const HitArea* Scene::hitAt(Point point) const {
  const auto found =
      std::find_if(hits.rbegin(), hits.rend(), [&](const HitArea& hit) { return hit.box.contains(point); });
  return found == hits.rend() ? nullptr : &*found;
}

}  // namespace weft

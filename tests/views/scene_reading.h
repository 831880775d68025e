#pragma once
#include <algorithm>
#include <string>

#include "views/scene/scene.h"

namespace weft {

/// All labels of a scene, one to a line.
inline std::string textOf(const Scene& scene) {
  std::string text;
  for (const Label& label : scene.labels) text += label.text + "\n";
  return text;
}

/// The hit areas whose tooltips hold `part`.
inline std::vector<HitArea> hitsSaying(const Scene& scene, const std::string& part) {
  std::vector<HitArea> found = scene.hits;
  std::erase_if(found, [&](const HitArea& hit) {
    return !hit.tooltip || hit.tooltip().find(part) == std::string::npos;
  });
  return found;
}

/// The topmost shape at a point, or an empty one.
inline Shape shapeAt(const Scene& scene, Point point) {
  const auto found = std::find_if(scene.shapes.rbegin(), scene.shapes.rend(),
                                  [&](const Shape& shape) { return shape.box.contains(point); });
  return found == scene.shapes.rend() ? Shape{} : *found;
}

}  // namespace weft

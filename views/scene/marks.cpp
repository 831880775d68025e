#include "views/scene/marks.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numbers>

#include "views/scene/text.h"

namespace weft {
namespace {

/// Liang and Barsky's clipping: the shares of the way from `from` to `to` between which it is inside.
std::optional<std::pair<double, double>> partInside(Point from, Point to, const Box& bounds) {
  double enter = 0, leave = 1;
  const auto cut = [&](double start, double end, double low, double high) {
    if (start == end) return start >= low && start <= high;
    const double atLow = (low - start) / (end - start), atHigh = (high - start) / (end - start);
    enter = std::max(enter, std::min(atLow, atHigh));
    leave = std::min(leave, std::max(atLow, atHigh));
    return enter <= leave;
  };
  if (cut(from.x, to.x, bounds.x, bounds.right()) && cut(from.y, to.y, bounds.y, bounds.bottom()))
    return std::pair{enter, leave};
  return std::nullopt;
}

Point between(Point from, Point to, double share) {
  return {static_cast<float>(std::lerp(double{from.x}, double{to.x}, share)),
          static_cast<float>(std::lerp(double{from.y}, double{to.y}, share))};
}

}  // namespace

void addLineIn(Scene& scene, const Polyline& line, const Box& bounds) {
  bool joined = false;
  for (std::size_t i = 1; i < line.points.size(); ++i) {
    const Point from = line.points[i - 1], to = line.points[i];
    const auto part = partInside(from, to, bounds);
    if (part && !joined)
      scene.lines.push_back({{between(from, to, part->first)}, line.ink, line.width, line.opacity});
    if (part) scene.lines.back().points.push_back(between(from, to, part->second));
    joined = part && part->second == 1;
  }
}

void addArrow(Scene& scene, const Polyline& line, const Box& bounds) {
  addLineIn(scene, line, bounds);
  if (line.points.size() < 2 || !bounds.contains(line.points.back())) return;
  const Point tip = line.points.back(), from = line.points[line.points.size() - 2];
  const float length = std::hypot(tip.x - from.x, tip.y - from.y), size = 5 + line.width;
  if (length == 0) return;
  const Point back{(from.x - tip.x) / length * size, (from.y - tip.y) / length * size};
  scene.polygons.push_back({{tip,
                             {tip.x + back.x + back.y / 2, tip.y + back.y - back.x / 2},
                             {tip.x + back.x - back.y / 2, tip.y + back.y + back.x / 2}},
                            line.ink,
                            line.opacity});
}

void addMarker(Scene& scene, Point center, Marker marker, Ink ink, float radius) {
  const int corners = marker == Marker::Dot ? 12 : marker == Marker::Diamond ? 4 : 3;
  Polygon polygon{.ink = ink};
  for (int corner = 0; corner < corners; ++corner) {
    const float angle =
        2 * std::numbers::pi_v<float> * static_cast<float>(corner) / static_cast<float>(corners);
    polygon.points.push_back({center.x - radius * std::sin(angle), center.y + radius * std::cos(angle)});
  }
  scene.polygons.push_back(std::move(polygon));
}

void addHighlight(Scene& scene, const Box& box, const Box& bounds, Ink ink) {
  for (const Box& edge :
       {Box{box.x - 1, box.y - 1, box.width + 2, 2}, Box{box.x - 1, box.bottom() - 1, box.width + 2, 2},
        Box{box.x - 1, box.y, 2, box.height}, Box{box.right() - 1, box.y, 2, box.height}})
    if (const Box shown = edge.clippedTo(bounds); !shown.empty()) scene.shapes.push_back({shown, ink});
}

void addSelectionBand(Scene& scene, float left, float right, const Box& plot) {
  const float low = std::max(left, plot.x), high = std::min(right, plot.right());
  if (high < low) return;
  scene.shapes.push_back({{low, plot.y, high - low, plot.height}, Ink::Accent, Fill::Solid, 0.14F});
  for (const float x : {left, right})
    if (x >= plot.x && x <= plot.right())
      scene.shapes.push_back(
          {{std::min(std::round(x), plot.right() - 1), plot.y, 1, plot.height}, Ink::Accent});
}

void addVeil(Scene& scene, const Box& box) {
  if (!box.empty()) scene.shapes.push_back({box, Ink::Background, Fill::Solid, 1 - kDimmed});
}

float addHeatKey(Scene& scene, Point topLeft, const std::string& low, const std::string& high) {
  constexpr float kSwatch = 10, kGap = 5;
  const float middle = topLeft.y + kLineHeight / 2;
  scene.labels.push_back({{topLeft.x, middle}, low, Ink::Muted});
  float x = std::round(topLeft.x + textWidth(low) + kGap);
  for (int level = 0; level < kHeatLevels; ++level) {
    scene.shapes.push_back(
        {{x, middle - kSwatch / 2, kSwatch, kSwatch}, heatInk((level + 0.5) / kHeatLevels)});
    x += kSwatch;
  }
  scene.labels.push_back({{x + kGap, middle}, high, Ink::Muted});
  return x + kGap + textWidth(high);
}

void place(Scene& into, Scene part, Point offset) {
  const auto shift = [offset](auto& thing) {
    thing.x += offset.x;
    thing.y += offset.y;
  };
  for (Shape& shape : part.shapes) shift(shape.box);
  for (Polygon& polygon : part.polygons) std::ranges::for_each(polygon.points, shift);
  for (Polyline& line : part.lines) std::ranges::for_each(line.points, shift);
  for (Label& label : part.labels) shift(label.at);
  for (HitArea& hit : part.hits) shift(hit.box);
  std::ranges::move(part.shapes, std::back_inserter(into.shapes));
  std::ranges::move(part.polygons, std::back_inserter(into.polygons));
  std::ranges::move(part.lines, std::back_inserter(into.lines));
  std::ranges::move(part.labels, std::back_inserter(into.labels));
  std::ranges::move(part.hits, std::back_inserter(into.hits));
}

}  // namespace weft

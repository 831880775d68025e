#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "views/scene/selection.h"
#include "views/scene/theme.h"

namespace weft {

/// Geometry is in logical pixels, from the top left.
struct Point {
  float x = 0, y = 0;
};

struct Size {
  float width = 0, height = 0;
  bool operator==(const Size&) const = default;
};

struct Box {
  float x = 0, y = 0, width = 0, height = 0;

  float right() const { return x + width; }
  float bottom() const { return y + height; }
  Point center() const { return {x + width / 2, y + height / 2}; }
  bool empty() const { return width <= 0 || height <= 0; }
  bool contains(Point point) const {
    return point.x >= x && point.x < right() && point.y >= y && point.y < bottom();
  }
  Box clippedTo(const Box& bounds) const;
};

/// `Hatched` is stripes over a tint, and always means time in which nothing was computed.
enum class Fill : std::uint8_t { Solid, Hatched, Outline };
inline constexpr float kHatchPeriod = 6, kHatchTint = 0.2F;

struct Shape {
  Box box;
  Ink ink = Ink::Text;
  Fill fill = Fill::Solid;
  float opacity = 1;
};

struct Polyline {
  std::vector<Point> points;
  Ink ink = Ink::Text;
  float width = 1;
  float opacity = 1;
};

/// Filled, and convex.
struct Polygon {
  std::vector<Point> points;
  Ink ink = Ink::Text;
  float opacity = 1;
};

enum class Align : std::uint8_t { Left, Center, Right };
enum class Weight : std::uint8_t { Regular, Bold };
inline constexpr float kFontPixels = 11, kLineHeight = 16;

/// One line of plain UTF-8 text, centred vertically on `at`.
struct Label {
  Point at;
  std::string text;
  Ink ink = Ink::Text;
  Align align = Align::Left;
  Weight weight = Weight::Regular;
};

struct HitArea {
  Box box;
  /// Lines of plain text, the first a heading. Worked out on demand from the data behind the scene. May be
  /// null.
  std::function<std::string()> tooltip;
  /// What a click selects or opens. May be null.
  std::function<Pick()> pick;
};

/// A picture that any painter can draw: shapes, polygons, lines and then labels, with nothing left to clip.
/// Its functions must not be called once the chart that drew it is gone.
struct Scene {
  Size size;
  Box plot;               ///< The part that zooms, pans and scrolls.
  float scrollRange = 0;  ///< How much taller the content is than `plot`.
  std::vector<Shape> shapes;
  std::vector<Polygon> polygons;
  std::vector<Polyline> lines;
  std::vector<Label> labels;
  std::vector<HitArea> hits;

  /// What is selected by dragging out a box in `plot`, with Shift or from `ruler`. Null if nothing is.
  std::function<Selection(const Box& dragged)> brush;
  Box ruler;
  bool brushesRows = false;  ///< If not, and from the ruler, the box is as tall as the plot.

  /// The topmost hit area under `point`, or null.
  const HitArea* hitAt(Point point) const;
};

}  // namespace weft

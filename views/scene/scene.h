#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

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
  /// Lines of plain text, the first a heading. Worked out on demand from the data behind the scene.
  std::function<std::string()> tooltip;
  /// The step that a click selects.
  std::optional<std::int64_t> step;
};

/// A picture that any painter can draw: shapes first, then lines, then labels, with nothing left to clip.
/// Its tooltips must not be called once the chart that drew it is gone.
struct Scene {
  Size size;
  Box plot;               ///< The part that zooms, pans and scrolls.
  float scrollRange = 0;  ///< How much taller the content is than `plot`.
  std::vector<Shape> shapes;
  std::vector<Polyline> lines;
  std::vector<Label> labels;
  std::vector<HitArea> hits;

  /// The topmost hit area under `point`, or null.
  const HitArea* hitAt(Point point) const;
};

}  // namespace weft

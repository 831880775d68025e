#pragma once
#include <functional>
#include <string>
#include <vector>

#include "views/scene/chart.h"

namespace weft {

inline constexpr float kMargin = 10;
/// The room that an axis's labels take under a plot.
inline constexpr float kAxisHeight = 20;

/// Maps values onto pixels.
struct Scale {
  Range values;
  float from = 0, to = 1;

  float operator()(double value) const {
    return from + static_cast<float>((value - values.low) / values.length() * (to - from));
  }
};

inline Scale across(const Box& plot, Range values) { return {values, plot.x, plot.right()}; }
inline Scale upwards(const Box& plot, Range values) { return {values, plot.bottom(), plot.y}; }

struct Ticks {
  std::vector<double> values;
  double spacing = 1;
};

/// At most about `count` multiples of 1, 2 or 5 times a power of ten, no closer than `finest`.
Ticks roundTicks(Range range, double count, double finest = 0);

using TickText = std::function<std::string(double value)>;

/// Writes times with one unit, and as many decimals as tell the ticks apart.
TickText timeTickText(const Ticks& ticks);

/// Grid lines across `plot`, and their labels under it.
void addBottomAxis(Scene& scene, const Box& plot, Range range, const Ticks& ticks, const TickText& text);
/// Grid lines across `plot`, and their labels to its left.
void addLeftAxis(Scene& scene, const Box& plot, Range range, const Ticks& ticks, const TickText& text);

struct LegendEntry {
  std::string name;
  Ink ink = Ink::Text;
  Fill fill = Fill::Solid;
};

/// Lays the entries out in rows from `top`, and returns the y below them.
float addLegend(Scene& scene, float top, const std::vector<LegendEntry>& entries);
float legendHeight(float width, const std::vector<LegendEntry>& entries);

/// A bold heading with a muted remark after it, on the line at `top`. Returns the y below it.
float addCaption(Scene& scene, float top, const std::string& heading, const std::string& remark);

/// Centres `text` on a solid shape, if it fits.
void addLabelOn(Scene& scene, const Shape& shape, const std::string& text);

}  // namespace weft

#include "views/scene/axes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "views/scene/text.h"

namespace weft {

Ticks roundTicks(Range range, double count, double finest) {
  const double rough = std::max(range.length() / std::max(count, 1.0), finest);
  if (!(rough > 0) || !std::isfinite(rough)) return {};
  const double power = std::pow(10, std::floor(std::log10(rough)));
  Ticks ticks{.spacing = 10 * power};
  for (const double factor : {5, 2, 1})
    if (factor * power >= rough * 0.999) ticks.spacing = factor * power;
  const double first = std::ceil(range.low / ticks.spacing);
  // Adding 0 turns the -0 that ceil can give into 0.
  for (int i = 0; i <= count + 1 && (first + i) * ticks.spacing <= range.high; ++i)
    ticks.values.push_back((first + i) * ticks.spacing + 0.0);
  return ticks;
}

TickText timeTickText(const Ticks& ticks) {
  const double largest = ticks.values.empty() ? 0 : std::abs(ticks.values.back());
  double unit = 1;
  const char* name = "ns";
  for (const char* larger : {"µs", "ms", "s"}) {
    if (largest < unit * 1000) break;
    unit *= 1000;
    name = larger;
  }
  const int decimals = std::max(0, static_cast<int>(std::ceil(std::log10(unit / ticks.spacing) - 1e-6)));
  return [=](double ns) { return fmt::format("{:.{}f} {}", ns / unit, decimals, name); };
}

void addBottomAxis(Scene& scene, const Box& plot, Range range, const Ticks& ticks, const TickText& text) {
  const Scale scale = across(plot, range);
  float freeFrom = 0;
  for (const double value : ticks.values) {
    const float x = std::round(scale(value));
    scene.shapes.push_back({{x, plot.y, 1, plot.height + 4}, Ink::Grid});
    std::string label = text(value);
    const float half = textWidth(label) / 2;
    if (x - half < freeFrom || x + half > scene.size.width) continue;
    freeFrom = x + half + 8;
    scene.labels.push_back({{x, plot.bottom() + 11}, std::move(label), Ink::Muted, Align::Center});
  }
  scene.shapes.push_back({{plot.x, plot.bottom(), plot.width, 1}, Ink::Axis});
}

void addLeftAxis(Scene& scene, const Box& plot, Range range, const Ticks& ticks, const TickText& text) {
  const Scale scale = upwards(plot, range);
  for (const double value : ticks.values) {
    const float y = std::round(scale(value));
    scene.shapes.push_back({{plot.x, y, plot.width, 1}, Ink::Grid});
    scene.labels.push_back({{plot.x - 6, y}, text(value), Ink::Muted, Align::Right});
  }
}

float addLegend(Scene& scene, float top, const std::vector<LegendEntry>& entries) {
  constexpr float kSwatch = 11, kIndent = 15, kGap = 12, kRow = 17;
  if (entries.empty()) return top;
  float x = kMargin;
  for (const LegendEntry& entry : entries) {
    std::string name = elided(entry.name, std::min(170.0F, scene.size.width - 2 * kMargin - kIndent));
    const float width = std::ceil(kIndent + textWidth(name));
    if (x > kMargin && x + width > scene.size.width - kMargin) {
      x = kMargin;
      top += kRow;
    }
    scene.shapes.push_back({{x, top + 3, kSwatch, kSwatch}, entry.ink, entry.fill});
    scene.labels.push_back({{x + kIndent, top + kRow / 2}, std::move(name), Ink::Muted});
    x += width + kGap;
  }
  return top + kRow;
}

float legendHeight(float width, const std::vector<LegendEntry>& entries) {
  Scene scratch{.size = {width, 0}};
  return addLegend(scratch, 0, entries);
}

float addCaption(Scene& scene, float top, const std::string& heading, const std::string& remark) {
  const float room = scene.size.width - 2 * kMargin, y = top + 14;
  std::string shown = elided(heading, room, Weight::Bold);
  const float used = textWidth(shown, Weight::Bold) + 10;
  scene.labels.push_back({{kMargin, y}, std::move(shown), Ink::Text, Align::Left, Weight::Bold});
  scene.labels.push_back({{kMargin + used, y}, elided(remark, room - used), Ink::Muted});
  return top + 24;
}

void addLabelOn(Scene& scene, const Shape& shape, const std::string& text) {
  if (shape.box.height < kFontPixels + 1 || textWidth(text) > shape.box.width) return;
  scene.labels.push_back(
      {shape.box.center(), elided(text, shape.box.width), labelInkOn(shape.ink), Align::Center});
}

}  // namespace weft

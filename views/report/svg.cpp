#include "views/report/svg.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <map>
#include <numeric>
#include <optional>

#include "views/scene/text.h"

namespace weft {
namespace {

constexpr std::size_t kLongestTooltip = 600, kTooltipBytesInFile = 600'000;

/// The largest of the scene's hit areas whose tooltips fit in `bytes`, in their order.
std::map<std::size_t, std::string> tooltipsToKeep(const Scene& scene, std::size_t bytes) {
  constexpr std::int64_t kMarkupBytes = 80;
  std::vector<std::size_t> order(scene.hits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, {}, [&](std::size_t i) { return -scene.hits[i].box.width * scene.hits[i].box.height; });
  auto budget = static_cast<std::int64_t>(bytes);
  std::map<std::size_t, std::string> kept;
  for (const std::size_t i : order) {
    if (budget <= 0) break;
    if (!scene.hits[i].tooltip) continue;
    kept[i] = escapedMarkup(scene.hits[i].tooltip().substr(0, kLongestTooltip));
    budget -= std::ssize(kept[i]) + kMarkupBytes;
  }
  return kept;
}

float tenths(float pixels) { return std::round(pixels * 10) / 10; }

std::string fontAttributes() {
  return fmt::format(R"(font-family="'DejaVu Sans',system-ui,sans-serif" font-size="{}")", kFontPixels);
}

/// Writes for a file of its own if it has a theme, and else for a page, whose style sheet has the colours.
class SvgWriter {
public:
  explicit SvgWriter(std::optional<Theme> theme) : theme_(theme) {}

  template <typename... Values>
  void add(fmt::format_string<Values...> pattern, Values&&... values) {
    fmt::format_to(std::back_inserter(text_), pattern, std::forward<Values>(values)...);
  }
  std::string take() { return std::move(text_); }

  void addPatterns() {
    add("<defs>");
    for (std::size_t ink = 0; ink < kInkCount; ++ink) {
      const std::string color = colorText(static_cast<Ink>(ink));
      add(R"(<pattern id="h{0}" width="{1}" height="{1}" patternUnits="userSpaceOnUse">)"
          R"(<rect width="{1}" height="{1}" fill="{2}" opacity="{3}"/>)"
          R"(<path d="M0 {1}L{1} 0M-1 1L1 -1M{4} {5}L{5} {4}" stroke="{2}" stroke-width="1.2"/></pattern>)",
          ink, kHatchPeriod, color, kHatchTint, kHatchPeriod - 1, kHatchPeriod + 1);
    }
    add("</defs>\n");
  }

  void addScene(const Scene& scene, std::size_t tooltipBytes) {
    addShapes(scene.shapes);
    for (const Polygon& polygon : scene.polygons) addPolygon(polygon);
    for (const Polyline& line : scene.lines) addLine(line);
    for (const Label& label : scene.labels) addLabel(label);
    if (scene.hits.empty()) return;
    add(R"(<g fill="none" pointer-events="all">)");
    for (const auto& [index, tooltip] : tooltipsToKeep(scene, tooltipBytes))
      addHit(scene.hits[index].box, tooltip);
    add("</g>\n");
  }

private:
  std::string colorText(Ink ink) const {
    return theme_ ? hexColorOf(ink, *theme_) : fmt::format("var({})", inkVariable(ink));
  }

  void openRect(const Box& box) {
    add(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}")", box.x, box.y, box.width, box.height);
  }

  /// Neighbours in the list that look alike become one path.
  void addShapes(const std::vector<Shape>& shapes) {
    const auto look = [](const Shape& shape) { return std::tuple(shape.ink, shape.fill, shape.opacity); };
    for (auto next = shapes.begin(); next != shapes.end();) {
      const Shape& first = *next;
      add("<path d=\"");
      for (; next != shapes.end() && look(*next) == look(first); ++next)
        if (const Box& box = next->box; !box.empty())
          add("M{:g} {:g}h{:g}v{:g}H{:g}z", tenths(box.x), tenths(box.y), tenths(box.width),
              tenths(box.height), tenths(box.x));
      switch (first.fill) {
        case Fill::Solid: add(R"(" fill="{}")", colorText(first.ink)); break;
        case Fill::Hatched: add(R"svg(" fill="url(#h{})")svg", static_cast<int>(first.ink)); break;
        case Fill::Outline: add(R"(" fill="none" stroke="{}")", colorText(first.ink)); break;
      }
      if (first.opacity < 1) add(R"( opacity="{:.2f}")", first.opacity);
      add("/>\n");
    }
  }

  void addLine(const Polyline& line) {
    add(R"(<polyline fill="none" stroke="{}" stroke-width="{}" stroke-linejoin="round" points=")",
        colorText(line.ink), line.width);
    closePoints(line.points, line.opacity);
  }

  void addPolygon(const Polygon& polygon) {
    add(R"(<polygon fill="{}" points=")", colorText(polygon.ink));
    closePoints(polygon.points, polygon.opacity);
  }

  void closePoints(const std::vector<Point>& points, float opacity) {
    for (const Point& point : points) add("{:.1f},{:.1f} ", point.x, point.y);
    if (opacity < 1) add(R"(" opacity="{:.2f})", opacity);
    add("\"/>\n");
  }

  void addLabel(const Label& label) {
    constexpr std::array kAnchors{"", R"( text-anchor="middle")", R"( text-anchor="end")"};
    constexpr float kBaselineBelowCenter = 0.35F * kFontPixels;
    add("<text x=\"{:.1f}\" y=\"{:.1f}\" fill=\"{}\"{}{}>{}</text>\n", label.at.x,
        label.at.y + kBaselineBelowCenter, colorText(label.ink), kAnchors.at(static_cast<int>(label.align)),
        label.weight == Weight::Bold ? R"( font-weight="bold")" : "", escapedMarkup(label.text));
  }

  void addHit(const Box& box, const std::string& tooltip) {
    openRect(box);
    if (theme_)
      add("><title>{}</title></rect>\n", tooltip);
    else
      add(" data-tip=\"{}\"/>\n", tooltip);
  }

  std::optional<Theme> theme_;
  std::string text_;
};

}  // namespace

std::string escapedMarkup(std::string_view text) {
  std::string result;
  for (const char c : printable(text)) {
    switch (c) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      case '\'': result += "&#39;"; break;
      default: result += c;
    }
  }
  return result;
}

std::string inkVariable(Ink ink) { return fmt::format("--i{}", static_cast<int>(ink)); }

std::string inkDeclarations(Theme theme) {
  std::string css;
  for (std::size_t index = 0; index < kInkCount; ++index) {
    const auto ink = static_cast<Ink>(index);
    css += fmt::format("{}:{};", inkVariable(ink), hexColorOf(ink, theme));
  }
  return css;
}

std::string inlineSvgDefinitions() {
  SvgWriter svg(std::nullopt);
  svg.add(R"(<svg width="0" height="0" style="position:absolute" aria-hidden="true">)");
  svg.addPatterns();
  svg.add("</svg>\n");
  return svg.take();
}

std::string inlineSvg(const Scene& scene, std::string_view description, std::size_t tooltipBytes) {
  SvgWriter svg(std::nullopt);
  svg.add(
      "<svg class=\"scene\" width=\"{0}\" viewBox=\"0 0 {0} {1}\" preserveAspectRatio=\"xMinYMin\" "
      "role=\"img\" aria-label=\"{2}\" {3}>\n",
      scene.size.width, scene.size.height, escapedMarkup(description), fontAttributes());
  svg.addScene(scene, tooltipBytes);
  svg.add("</svg>\n");
  return svg.take();
}

std::string svgDocument(const Sheet& sheet, Theme theme) {
  SvgWriter svg(theme);
  svg.add(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" viewBox=\"0 0 {0} {1}\" {2}>\n"
      "<rect width=\"{0}\" height=\"{1}\" fill=\"{3}\"/>\n",
      sheet.size.width, sheet.size.height, fontAttributes(), hexColorOf(Ink::Background, theme));
  svg.addPatterns();
  for (const PlacedScene& part : sheet.parts) {
    svg.add("<g transform=\"translate({} {}) scale({})\">\n", part.at.x, part.at.y, part.scale);
    svg.addScene(part.scene, kTooltipBytesInFile);
    svg.add("</g>\n");
  }
  svg.add("</svg>\n");
  return svg.take();
}

}  // namespace weft

#pragma once
#include "tests/views/scene_reading.h"
#include "views/scene/timeline_browser.h"

namespace weft {

/// Where the label with exactly this text lies in a timeline's gutter.
inline std::optional<Point> nameAt(const Scene& scene, const std::string& text) {
  for (const Label& label : scene.labels)
    if (label.text == text && label.at.x < scene.plot.x && label.at.y < scene.plot.bottom()) return label.at;
  return std::nullopt;
}

/// The point of a timeline at a time, in the row of that name.
inline Point pointAt(TimelineBrowser& browser, const std::string& row, std::int64_t timeNs) {
  const Scene& scene = browser.view().scene();
  const Range window = browser.view().window();
  const double share = (browser.tree()->outline().onAxis(timeNs) - window.low) / window.length();
  return {scene.plot.x + scene.plot.width * static_cast<float>(share), nameAt(scene, row).value().y};
}

/// The last span in the row of that name whose tooltip holds `part`, as the pointer would find it.
inline std::optional<Box> spanSaying(ChartView& view, const std::string& row, const std::string& part) {
  const Box plot = view.scene().plot;
  const std::optional<Point> name = nameAt(view.scene(), row);
  for (auto x = static_cast<int>(plot.right()) - 1; name && static_cast<float>(x) >= plot.x; --x)
    if (const auto hit = view.hitAt({static_cast<float>(x), name->y});
        hit && hit->tooltip().find(part) != std::string::npos)
      return hit->box;
  return std::nullopt;
}

/// The first line of the details that begins with `name`.
inline TimelineDetails::Line detailNamed(const TimelineBrowser& browser, const std::string& name) {
  const auto details = browser.details();
  for (const TimelineDetails::Table& table : details->tables)
    for (const TimelineDetails::Line& line : table.lines)
      if (line.cells.at(0) == name) return line;
  return {{name, "(none)"}};
}

}  // namespace weft

#pragma once
#include <memory>
#include <optional>
#include <string>

#include "views/scene/scene.h"

namespace weft {

/// A stretch of an axis, in the axis's own unit.
struct Range {
  double low = 0, high = 1;
  bool operator==(const Range&) const = default;

  double length() const { return high - low; }
};

/// How far a chart zooms and pans sideways.
struct Domain {
  Range whole;
  Range latest;          ///< What to show until the user moves.
  double narrowest = 1;  ///< The deepest zoom.
};

/// The part of a chart to draw.
struct Viewport {
  Size size;
  Range window;         ///< Ignored by a chart without a domain.
  float scroll = 0;     ///< Pixels of content above the plot.
  float rowZoom = 1;    ///< Stretches rows that would otherwise all fit.
  Selection selection;  ///< To be marked.
};

/// Analysis results that can be drawn at any size. A chart never changes, so threads may share it.
class Chart {
public:
  virtual ~Chart() = default;
  virtual Scene draw(const Viewport& viewport) const = 0;
  virtual std::optional<Domain> domain() const { return std::nullopt; }
  /// The height at which nothing needs scrolling.
  virtual float naturalHeight(float width) const = 0;

  /// Whether it only says that there is nothing to show.
  virtual bool empty() const { return false; }
  /// For a chart with too many things to list in Scene::hits: what lies at a point where those have nothing.
  virtual std::optional<HitArea> hitAt(const Viewport& /*viewport*/, Point /*point*/) const { return {}; }

  /// The largest Viewport::rowZoom that makes a difference.
  virtual float rowZoomLimit(Size /*size*/) const { return 1; }

  /// The latest part, at its natural height.
  Scene drawAtWidth(float width) const;
};

using ChartPtr = std::shared_ptr<const Chart>;

/// The part of a scene of any height that a viewport shows. What lies wholly above `fixedTop`, such as a
/// ruler or a table's heading, stays in place. A plot that the scene has set keeps its sides.
Scene scrolled(Scene scene, const Viewport& viewport, float fixedTop = 0);

/// Stands in for a chart with nothing to show, and says what to do about it.
ChartPtr emptyChart(std::string heading, std::string advice);

}  // namespace weft

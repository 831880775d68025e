#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "views/scene/chart.h"

namespace weft {

enum class Move : std::uint8_t {
  ZoomIn,
  ZoomOut,
  Left,
  Right,
  Up,
  Down,
  TallerRows,
  ShorterRows,
  ShowAll,
  FollowLatest
};

struct MouseState {
  std::optional<Point> at;  ///< Empty while the pointer is elsewhere.
  bool down = false, shift = false, control = false;
  float wheelNotches = 0;
  bool twice = false;  ///< The button has just gone down for the second time of a double click.
};

/// A click, or a box dragged out. On a place that means nothing, its pick is empty.
struct Click {
  Pick pick;
  Point at;
  bool twice = false;    ///< A double click, which comes after the single one.
  bool extends = false;  ///< With Control.
  bool dragged = false;  ///< It comes from Scene::brush.
};

/// What a person is looking at in a chart, and what mouse and keys do to it. Every canvas paints one of
/// these.
class ChartView {
public:
  /// Called when the viewport moves, or following starts or stops, other than through setChart.
  std::function<void()> onMoved;
  std::function<void(const Click&)> onClicked;
  /// If set, it does the wheel's zooming, as over several frames. `pivot` runs from 0 to 1 across the plot.
  std::function<void(double factor, double pivot)> onWheelZoom;

  /// Keeps the window where the user put it, or else moves it to the new chart's latest part.
  void setChart(ChartPtr chart);
  const ChartPtr& chart() const { return chart_; }
  void resize(Size size);

  const Viewport& viewport() const { return viewport_; }
  Range window() const { return viewport_.window; }
  bool following() const { return following_; }
  void show(Range window);
  void move(Move move);
  void zoom(double factor, double pivot);
  /// Within the scroll range of the chart that is set.
  void scrollTo(float scroll);
  void setRowZoom(float rowZoom);
  void setSelection(Selection selection);

  /// Dragging pans, or selects with Shift or from the ruler. The wheel zooms around the pointer; it scrolls
  /// instead with Shift, outside the plot, and where nothing zooms. With Control it makes rows taller.
  void mouse(const MouseState& state);
  std::optional<Point> pointer() const { return pointer_; }
  /// What a tooltip or a click at a point would be about.
  std::optional<HitArea> hitAt(Point point);

  /// Whether the picture has changed since the last call.
  bool takeChanged() { return std::exchange(changed_, false); }
  const Scene& scene();
  /// The tooltip, the scroll bar and the box being dragged out, to paint over the scene.
  Scene overlay();

private:
  struct Drag {
    enum class Kind : std::uint8_t { Pan, ScrollBar, Brush };
    Kind kind = Kind::Pan;
    Point from, to;
    Range window;
    float scroll = 0;
    bool extends = false, twice = false, moved = false;
  };

  void invalidate();
  void wheel(Point at, const MouseState& state);
  void zoomRows(float notches, float pivotY);
  void press(const MouseState& state);
  void release();
  Box brushed(const Drag& drag);
  void dragTo(Point at);

  ChartPtr chart_;
  std::optional<Domain> domain_;
  Viewport viewport_;
  bool following_ = true, changed_ = true, tooltipShown_ = false;
  std::optional<Scene> scene_;
  std::optional<Point> pointer_;
  std::optional<Drag> drag_;
};

}  // namespace weft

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
};

/// What a person is looking at in a chart, and what mouse and keys do to it. Every canvas paints one of
/// these.
class ChartView {
public:
  /// Called when the viewport moves, or following starts or stops, other than through setChart.
  std::function<void()> onMoved;
  std::function<void(std::int64_t step)> onStepClicked;

  /// Keeps the window where the user put it, or else moves it to the new chart's latest part.
  void setChart(ChartPtr chart);
  const ChartPtr& chart() const { return chart_; }
  void resize(Size size);

  const Viewport& viewport() const { return viewport_; }
  Range window() const { return viewport_.window; }
  bool following() const { return following_; }
  void show(Range window);
  void move(Move move);

  /// Dragging pans, and a click selects a step. The wheel zooms around the pointer; it scrolls instead with
  /// Shift, outside the plot, and where nothing zooms. With Control it makes rows taller.
  void mouse(const MouseState& state);

  /// Whether the picture has changed since the last call.
  bool takeChanged() { return std::exchange(changed_, false); }
  const Scene& scene();
  /// The tooltip and the scroll bar, to paint over the scene.
  Scene overlay();

private:
  struct Drag {
    Point from;
    Viewport start;
    bool onScrollBar = false, moved = false;
  };

  void invalidate();
  void wheel(Point at, const MouseState& state);
  void zoomRows(float notches, float pivotY);
  void release();
  void zoom(double factor, double pivot);
  void scrollTo(float scroll);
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

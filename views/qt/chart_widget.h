#pragma once
#include <QWidget>
#include <cstdint>
#include <memory>

#include "views/scene/chart_view.h"

namespace weft {

class ChartSurface;

/// Dear ImGui on OpenGL, or QPainter. Both show the same scenes.
enum class Renderer : std::uint8_t { ImGui, Raster };

/// ImGui if this display has a working OpenGL, else Raster.
Renderer bestRenderer();

/// An interactive chart. It repaints only when its picture changes.
class ChartWidget : public QWidget {
  Q_OBJECT
public:
  explicit ChartWidget(Renderer renderer, QWidget* parent = nullptr);

  void setChart(ChartPtr chart);
  void setTheme(Theme theme);
  void showRange(Range window);
  void moveView(Move move);
  void scrollTo(float scroll);
  void setRowZoom(float rowZoom);
  void setSelection(const Selection& selection);
  /// The viewport at the widget's present size, which the view learns only once it is shown.
  Viewport viewport() const;
  ChartView& view() { return view_; }
  /// For whoever has changed view() directly.
  void repaintIfChanged();

signals:
  /// The viewport moved, or following started or stopped, other than through setChart.
  void moved();
  void resized();
  void clicked(const weft::Click& click);

protected:
  bool event(QEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;

private:
  void passMouse(const MouseState& state);

  ChartView view_;
  ChartSurface* surface_;
};

}  // namespace weft

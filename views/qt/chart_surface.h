#pragma once
#include "views/scene/chart_view.h"

class QWidget;

namespace weft {

/// The child of a ChartWidget that paints it. The parent owns it.
class ChartSurface {
public:
  virtual ~ChartSurface() = default;
  virtual QWidget& widget() = 0;
  Theme theme = Theme::Light;
};

ChartSurface* makeImGuiSurface(ChartView& view, QWidget* parent);
ChartSurface* makeRasterSurface(ChartView& view, QWidget* parent);

}  // namespace weft

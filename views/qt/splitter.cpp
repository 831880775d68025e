#include "views/qt/splitter.h"

namespace weft {

QSplitter* splitterOf(Qt::Orientation orientation, const std::vector<std::pair<QWidget*, int>>& parts) {
  // Sizes beyond any screen's are scaled down in proportion.
  constexpr int kPixelsPerWeight = 1000;
  auto* splitter = new QSplitter(orientation);
  splitter->setHandleWidth(1);
  QList<int> sizes;
  for (const auto& [widget, weight] : parts) {
    splitter->addWidget(widget);
    sizes << weight * kPixelsPerWeight;
  }
  splitter->setSizes(sizes);
  return splitter;
}

}  // namespace weft

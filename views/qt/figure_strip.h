#pragma once
#include <QWidget>
#include <vector>

#include "profiler/analysis/summary.h"

class QLabel;

namespace weft {

/// A run's key figures in a row. Each value is a label with the figure's name as its object name.
class FigureStrip : public QWidget {
public:
  FigureStrip();
  void setSummary(const Summary& summary);

private:
  std::vector<QLabel*> values_;
};

}  // namespace weft

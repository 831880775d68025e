#pragma once
#include <QWidget>

#include "views/qt/chart_widget.h"

class QComboBox;
class QLabel;

namespace weft {

class JobDocument;
class JobFileBar;
class JobTextEditor;

/// A job's text and problems, beside a picture of its rank grids.
class JobView : public QWidget {
  Q_OBJECT
public:
  JobView(JobDocument& document, Renderer renderer);

  void setTheme(Theme theme);

  JobFileBar* const fileBar;

private:
  void showDocument();

  JobDocument& document_;
  JobTextEditor* text_;
  QLabel* problems_;
  QComboBox* colouredBy_;
  ChartWidget* grids_;
  Theme theme_ = Theme::Light;
};

}  // namespace weft

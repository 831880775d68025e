#pragma once
#include <QWidget>

#include "views/qt/run_context.h"

class QLineEdit;
class QPushButton;

namespace weft {

/// Shows a context's selection, takes typed steps and ranks, and clears any part of it.
class SelectionBar : public QWidget {
  Q_OBJECT
public:
  explicit SelectionBar(RunContext& context);

private:
  void showSelection();
  void takeSteps();
  void takeRanks();
  void refuse(QLineEdit& field, const QString& advice);

  RunContext& context_;
  QLineEdit *steps_, *ranks_;
  QPushButton *time_, *microbatch_, *clear_;
};

}  // namespace weft

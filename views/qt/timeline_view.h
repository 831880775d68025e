#pragma once
#include "views/qt/run_view.h"

class QPushButton;

namespace weft {

/// All ranks over time.
class TimelineView : public RunView {
  Q_OBJECT
public:
  explicit TimelineView(RunContext& context);

private:
  void refresh(const RunChanges& changes) override;
  void showPick(const Pick& pick) override;
  void fetch();

  ChartWidget* chart_;
  QPushButton* follow_;
};

}  // namespace weft

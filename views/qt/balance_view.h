#pragma once
#include "views/qt/run_view.h"

namespace weft {

/// Each rank's load in the steps in focus.
class BalanceView : public RunView {
  Q_OBJECT
public:
  explicit BalanceView(RunContext& context);

private:
  void refresh(const RunChanges& changes) override;
  void fetch();

  QComboBox* measure_;
  ChartWidget* chart_;
};

}  // namespace weft

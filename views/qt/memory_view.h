#pragma once
#include "views/qt/run_view.h"

namespace weft {

/// Each rank's peak memory in the selected steps, and the selected ranks' over the whole run.
class MemoryView : public RunView {
  Q_OBJECT
public:
  explicit MemoryView(RunContext& context);

private:
  void refresh(const RunChanges& changes) override;

  ChartWidget *ranks_, *history_;
  std::vector<int> historyRanks_;
};

}  // namespace weft

#pragma once
#include "views/qt/run_view.h"

namespace weft {

struct RunCurves;

/// Loss and throughput over the steps of a run, and of those that it continues.
class CurvesView : public RunView {
  Q_OBJECT
public:
  explicit CurvesView(RunContext& context);

private:
  void refresh(const RunChanges& changes) override;

  ChartWidget* chart_;
  std::shared_ptr<const std::vector<RunCurves>> ancestors_;
};

}  // namespace weft

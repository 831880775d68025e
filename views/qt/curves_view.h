#pragma once
#include "views/qt/run_view.h"

class QCheckBox;

namespace weft {

struct RunCurves;

/// Loss, throughput and other figures over the steps of a run, and of those that it continues.
class CurvesView : public RunView {
  Q_OBJECT
public:
  explicit CurvesView(RunContext& context);

private:
  void refresh(const RunChanges& changes) override;
  void clear() override;
  void fetch();

  std::vector<QCheckBox*> shown_;
  QComboBox *smoothing_ = nullptr, *scale_ = nullptr;
  ChartWidget* chart_;
  std::shared_ptr<const std::vector<RunCurves>> runs_;
};

}  // namespace weft

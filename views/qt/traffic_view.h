#pragma once
#include "profiler/analysis/traffic.h"
#include "views/qt/run_view.h"

namespace weft {

/// Bytes from each rank to each, in the steps in focus.
class TrafficView : public RunView {
  Q_OBJECT
public:
  explicit TrafficView(RunContext& context);

private:
  void refresh(const RunChanges& changes) override;
  void offerKinds();
  void draw();

  QComboBox* kind_;
  ChartWidget* chart_;
  QString chosenKind_;
  Traffic traffic_;
  StepRange steps_;
};

}  // namespace weft

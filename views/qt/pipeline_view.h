#pragma once
#include "views/qt/run_view.h"

class QSpinBox;

namespace weft {

/// The schedule of the step in focus, with what its bubbles waited for and where a microbatch went.
class PipelineView : public RunView {
  Q_OBJECT
public:
  explicit PipelineView(RunContext& context);

private:
  void refresh(const RunChanges& changes) override;
  void clear() override;
  void chartClicked(const Click& click) override;
  void keyPressEvent(QKeyEvent* event) override;
  void selectStep(int step);
  void selectMicrobatch(int microbatch);

  QSpinBox *step_, *microbatch_;
  ChartWidget* chart_;
};

}  // namespace weft

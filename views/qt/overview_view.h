#pragma once
#include "views/qt/run_view.h"

namespace weft {

class FindingsView;

/// The first thing to read of a run: what slows it, where its step goes, and how that changes over the run.
class OverviewView : public RunView {
  Q_OBJECT
public:
  explicit OverviewView(RunContext& context);

  /// Whether the host has a layout editor that RunContext::layoutProposed reaches.
  void setCanEdit(bool canEdit);

private:
  void refresh(const RunChanges& changes) override;
  void clear() override;
  void showBreakdown();
  void showChart(ChartWidget& widget, ChartPtr chart);
  void fitCharts();

  FindingsView* findings_;
  ChartWidget *breakdown_, *steps_, *kernels_;
};

}  // namespace weft

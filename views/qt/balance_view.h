#pragma once
#include "views/qt/run_view.h"
#include "views/scene/lengths_chart.h"

class QLabel;

namespace weft {

struct BurdenMap;
class TableWidget;

/// How evenly work fell on the ranks, from a map of the whole run down to the samples.
class BalanceView : public RunView {
  Q_OBJECT
public:
  explicit BalanceView(RunContext& context);

private:
  void refresh(const RunChanges& changes) override;
  void clear() override;
  void chartClicked(const Click& click) override;
  void keyPressEvent(QKeyEvent* event) override;

  /// The selection, with the steps in focus.
  Selection focus() const;
  void markBin(std::optional<LengthPick> bin);
  void fetchStacks();
  void fetchMap();
  void fetchLengths();
  void fetchSamples();

  QComboBox *measure_, *burden_;
  ChartWidget *stacks_, *map_, *lengths_;
  QLabel* scope_;
  TableWidget* samples_;
  std::shared_ptr<const BurdenMap> burdens_;
  std::optional<LengthPick> bin_;
};

}  // namespace weft

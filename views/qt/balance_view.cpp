#include "views/qt/balance_view.h"

#include <QComboBox>

#include "views/scene/balance_chart.h"

namespace weft {

BalanceView::BalanceView(RunContext& context)
    : RunView(context),
      measure_(addChoice("balanceMeasure", tr("Measure"), {tr("cost"), tr("tokens")})),
      chart_(addChart("balance")) {
  connect(measure_, &QComboBox::activated, this, &BalanceView::fetch);
}

void BalanceView::refresh(const RunChanges& changes) {
  if (changes.focus) fetch();
}

void BalanceView::fetch() {
  load([steps = context().focusSteps().value_or(StepRange{}),
        measure = static_cast<LoadMeasure>(measure_->currentIndex())](
           const RunReader& run) { return balanceChart(balanceOf(run, steps), steps, measure); },
       [this](ChartPtr chart) { chart_->setChart(std::move(chart)); });
}

}  // namespace weft

#include "views/qt/traffic_view.h"

#include <QComboBox>

#include "views/scene/traffic_chart.h"

namespace weft {

TrafficView::TrafficView(RunContext& context)
    : RunView(context), kind_(addChoice("trafficKind", tr("Kind"))), chart_(addChart("traffic")) {
  connect(kind_, &QComboBox::textActivated, this, [this](const QString& kind) {
    chosenKind_ = kind;
    draw();
  });
}

void TrafficView::refresh(const RunChanges& changes) {
  if (!changes.focus) return;
  const StepRange steps = context().focusSteps().value_or(StepRange{});
  load([steps](const RunReader& run) { return trafficOf(run, steps); },
       [this, steps](Traffic traffic) {
         traffic_ = std::move(traffic);
         steps_ = steps;
         offerKinds();
         draw();
       });
}

void TrafficView::offerKinds() {
  QStringList kinds;
  for (const std::string& kind : trafficKinds(traffic_)) kinds << QString::fromStdString(kind);
  if (!chosenKind_.isEmpty() && !kinds.empty() && !kinds.contains(chosenKind_)) kinds << chosenKind_;
  // Refilling an open list would close it under the pointer.
  bool same = kinds.size() == kind_->count();
  for (const QString& kind : kinds) same = same && kind_->findText(kind) >= 0;
  if (!same) {
    kind_->clear();
    kind_->addItems(kinds);
    kind_->setCurrentText(chosenKind_);
  }
  kind_->setEnabled(!kinds.empty());
}

void TrafficView::draw() {
  chart_->setChart(trafficChart(traffic_, kind_->currentText().toStdString(), steps_));
}

}  // namespace weft

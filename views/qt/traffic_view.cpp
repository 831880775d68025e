#include "views/qt/traffic_view.h"

#include <QBoxLayout>
#include <QComboBox>
#include <algorithm>
#include <array>
#include <set>

#include "views/qt/splitter.h"
#include "views/qt/widgets.h"
#include "views/scene/figures.h"
#include "views/scene/traffic_chart.h"
#include "views/scene/traffic_table.h"

namespace weft {

TrafficView::TrafficView(RunContext& context)
    : RunView(context),
      kind_(addChoice("trafficKind", tr("Kind"))),
      measure_(
          addChoice("trafficMeasure", tr("Measure"), {tr("bytes"), tr("bandwidth"), tr("exposed time")})),
      scope_(addChoice("trafficScope", tr("Links"), {tr("all"), tr("inside nodes"), tr("across nodes")})),
      matrix_(makeChart("traffic")),
      detail_(makeChart("trafficDetail")),
      table_(makeChart("trafficTable")) {
  column().addWidget(splitterOf(Qt::Horizontal, {{table_, 6}, {matrix_, 8}, {detail_, 6}}), 1);
  connect(kind_, &QComboBox::activated, this, [this](int index) {
    chosenKind_ = offeredKinds_.at(index);
    draw();
  });
  for (const QComboBox* choice : {measure_, scope_})
    connect(choice, &QComboBox::activated, this, &TrafficView::draw);
}

void TrafficView::clear() {
  placed_.reset();
  chosenKind_.reset();
  detail_->hide();
  offerKinds();
}

void TrafficView::refresh(const RunChanges& changes) {
  if (changes.focus)
    load([steps = context().focusSteps()](const RunReader& run) { return placedTrafficOf(run, {steps}); },
         [this](PlacedTrafficPtr placed) {
           placed_ = std::move(placed);
           offerKinds();
           draw();
         });
  if (changes.selection) draw();
}

void TrafficView::chartClicked(const Click& click) {
  const auto* row = std::any_cast<KindPick>(&click.pick.item);
  if (row == nullptr) return RunView::chartClicked(click);
  chosenKind_ = row->kind;
  offerKinds();
  draw();
}

std::string TrafficView::kind() const {
  const bool reshards =
      placed_ && std::ranges::count(placed_->traffic.kinds, "reshard", &TrafficMatrix::kind) > 0;
  return chosenKind_.value_or(reshards ? "reshard" : "");
}

void TrafficView::offerKinds() {
  std::set<std::string> names{"", kind()};
  if (placed_)
    for (const TrafficMatrix& matrix : placed_->traffic.kinds) names.insert(matrix.kind);
  const std::vector<std::string> kinds(names.begin(), names.end());
  // Refilling an open list would close it under the pointer.
  if (std::exchange(offeredKinds_, kinds) != kinds) {
    kind_->clear();
    for (const std::string& name : kinds) kind_->addItem(name.empty() ? tr("all") : qtText(shortName(name)));
  }
  kind_->setCurrentIndex(static_cast<int>(std::distance(names.begin(), names.find(kind()))));
  scope_->setEnabled(placed_ && placed_->places.nodeCount > 1);
}

void TrafficView::draw() {
  if (!placed_) return;
  const TrafficChoice choice{
      kind(), static_cast<TrafficMeasure>(measure_->currentIndex()),
      scope_->isEnabled() ? static_cast<LinkScope>(scope_->currentIndex()) : LinkScope::All};
  load(
      [placed = placed_, selection = context().selection(), choice](const RunReader& /*run*/) {
        const ChartPtr matrix = trafficChart(placed, choice);
        const bool inBlocks = std::ssize(placed->ranks) > kMostCellsAcross && !matrix->empty();
        return std::array{trafficTable(placed, choice.kind), matrix,
                          inBlocks ? trafficDetailChart(placed, selection, choice) : nullptr};
      },
      [this](const std::array<ChartPtr, 3>& charts) {
        table_->setChart(charts[0]);
        matrix_->setChart(charts[1]);
        detail_->setChart(charts[2]);
        detail_->setVisible(charts[2] != nullptr);
      },
      1);
}

}  // namespace weft

#include "views/qt/run_view.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QDockWidget>
#include <QKeyEvent>
#include <algorithm>

#include "storage/run/run_reader.h"
#include "views/qt/widgets.h"

namespace weft {
namespace {

QDockWidget* dockOf(const QWidget& widget) {
  for (QWidget* parent = widget.parentWidget(); parent != nullptr; parent = parent->parentWidget())
    if (auto* dock = qobject_cast<QDockWidget*>(parent)) return dock;
  return nullptr;
}

}  // namespace

RunView::RunView(RunContext& context)
    : context_(context), column_(new QVBoxLayout(this)), controls_(new QHBoxLayout) {
  setAttribute(Qt::WA_StyledBackground);
  column_->setContentsMargins(0, 0, 0, 0);
  column_->setSpacing(0);
  column_->addLayout(controls_);
  controls_->setSpacing(6);
  controls_->addStretch();
  connect(&context, &RunContext::changed, this, &RunView::note);
}

RunView::~RunView() = default;

void RunView::reveal(const Pick& pick) {
  pendingPick_ = pick;
  note({});
}

bool RunView::inSight() const {
  // Behind a tab, a dock still counts as visible, but lies outside its window.
  const QDockWidget* dock = dockOf(*this);
  return isVisible() && (dock == nullptr || dock->isFloating() || dock->geometry().right() >= 0);
}

bool RunView::busy() const {
  return (pending_ && inSight()) ||
         std::ranges::any_of(lanes_, [](const auto& lane) { return lane.second.busy(); });
}

void RunView::chartClicked(const Click& click) {
  const Selection& chosen = click.pick.selection;
  if (click.twice) {
    if (!click.pick.view.empty()) context_.reveal(click.pick);
  } else if (!chosen.empty()) {
    const Selection& now = context_.selection();
    context_.select(click.extends ? now.extendedBy(chosen) : now.with(chosen));
  }
}

void RunView::loadFailed(const QString& message) {
  const ChartPtr failure = emptyChart("This view cannot be shown", message.toStdString());
  for (ChartWidget* chart : charts_)
    if (chart->view().chart() == placeholder_) chart->setChart(failure);
  emit context_.failed(message);
}

ChartWidget* RunView::makeChart(const QString& name) {
  ChartWidget* chart = named(new ChartWidget(context_.renderer(), this), name);
  chart->setTheme(context_.theme());
  connect(chart, &ChartWidget::clicked, this, &RunView::chartClicked);
  if (charts_.empty()) setFocusProxy(chart);
  charts_.push_back(chart);
  return chart;
}

ChartWidget* RunView::addChart(const QString& name) {
  ChartWidget* chart = makeChart(name);
  column_->addWidget(chart, 1);
  return chart;
}

void RunView::addControl(QWidget* control, const QString& label, int stretch) {
  controls_->setContentsMargins(10, 5, 10, 3);
  if (!label.isEmpty()) {
    if (controls_->count() > 1) controls_->insertSpacing(controls_->count() - 1, 8);
    controls_->insertWidget(controls_->count() - 1, plainLabel(label, "muted"));
    control->setAccessibleName(label);
  }
  controls_->insertWidget(controls_->count() - 1, control, stretch);
}

QComboBox* RunView::addChoice(const QString& name, const QString& label, const QStringList& items) {
  QComboBox* choice = named(new QComboBox, name);
  choice->addItems(items);
  choice->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  choice->setMinimumWidth(80);
  addControl(choice, label);
  return choice;
}

void RunView::dropLoads(int lane) {
  if (const auto found = lanes_.find(lane); found != lanes_.end()) found->second.discard();
}

void RunView::showEvent(QShowEvent* /*event*/) {
  if (const QDockWidget* dock = dockOf(*this))
    connect(dock, &QDockWidget::visibilityChanged, this, &RunView::schedule, Qt::UniqueConnection);
  schedule();
}

void RunView::keyPressEvent(QKeyEvent* event) {
  if (event->key() == Qt::Key_Escape && !context_.selection().empty())
    context_.select({});
  else
    QWidget::keyPressEvent(event);
}

void RunView::submit(int lane, std::function<std::function<void()>(const RunReader&)> work) {
  if (!context_.outline()) return;
  const auto [entry, added] = lanes_.try_emplace(lane);
  BackgroundQueue& queue = entry->second;
  if (added) connect(&queue, &BackgroundQueue::failed, this, &RunView::loadFailed);
  queue.submit([this, work = std::move(work), file = context_.file(), counts = readsNewData_] {
    QElapsedTimer clock;
    clock.start();
    const std::function<void()> show = work(RunReader(file));
    return [this, show, spent = std::chrono::milliseconds(counts ? clock.elapsed() : 0)] {
      context_.noteWork(spent);
      show();
    };
  });
}

void RunView::note(const RunChanges& changes) {
  if (changes.run) {
    for (auto& [lane, queue] : lanes_) queue.discard();
    pendingPick_.reset();
  }
  if (changes.theme)
    for (ChartWidget* chart : charts_) chart->setTheme(context_.theme());
  pending_ = pending_.value_or(RunChanges{}) |= changes;
  schedule();
}

/// Waits for the event loop, so that a burst of changes makes one refresh.
void RunView::schedule() {
  if (pending_ && !std::exchange(scheduled_, true))
    QMetaObject::invokeMethod(this, &RunView::catchUp, Qt::QueuedConnection);
}

void RunView::catchUp() {
  scheduled_ = false;
  if (!pending_ || !inSight()) return;
  const RunChanges changes = *std::exchange(pending_, std::nullopt);
  fresh_ |= changes.run;
  if (fresh_) placeholder_ = context_.placeholder();
  for (ChartWidget* chart : charts_) {
    if (fresh_) chart->setChart(placeholder_);
    chart->setSelection(context_.selection());
  }
  if (changes.run || !context_.outline()) clear();
  if (!context_.outline()) return;
  readsNewData_ = changes.outline && !fresh_;
  refresh(std::exchange(fresh_, false) ? RunChanges::all() : changes);
  readsNewData_ = false;
  if (const std::optional<Pick> pick = std::exchange(pendingPick_, std::nullopt)) showPick(*pick);
}

}  // namespace weft

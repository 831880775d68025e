#include "views/qt/comparison_view.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QElapsedTimer>
#include <QPushButton>
#include <QSpinBox>
#include <algorithm>
#include <climits>

#include "views/qt/splitter.h"
#include "views/qt/widgets.h"
#include "views/scene/comparison_chart.h"
#include "views/scene/differences_chart.h"

namespace weft {
namespace {

std::filesystem::path chosenIn(const QComboBox& choice) { return stdPath(choice.currentData().toString()); }

int asInt(std::int64_t step) { return static_cast<int>(std::clamp<std::int64_t>(step, INT_MIN, INT_MAX)); }

}  // namespace

struct ComparisonView::Reading {
  ChartPtr verdicts, differences;
  AlignedRuns aligned;
  bool sameSteps = false, live = false;
  std::chrono::milliseconds rest{};
};

ComparisonView::ComparisonView(Renderer renderer)
    : runs_{named(new QComboBox, "baseline"), named(new QComboBox, "afterRun")},
      steps_{named(new QSpinBox, "beforeStep"), named(new QSpinBox, "afterStep")},
      swap_(named(new QPushButton(tr("Swap")), "swapButton")),
      split_(new QSplitter(Qt::Vertical)),
      verdicts_(named(new ChartWidget(renderer), "comparison")),
      timelines_(named(new ChartWidget(renderer), "alignedTimelines")),
      differences_(named(new ChartWidget(renderer), "differences")) {
  split_->addWidget(verdicts_);
  split_->addWidget(differences_);
  split_->setHandleWidth(1);
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins(0, 0, 0, 0);
  column->setSpacing(0);
  column->addLayout(makeControls());
  column->addWidget(splitterOf(Qt::Horizontal, {{split_, 14}, {timelines_, 15}}), 1);

  timer_.setSingleShot(true);
  connect(&timer_, &QTimer::timeout, this, &ComparisonView::refresh);
  connect(runs_[0], &QComboBox::activated, this, &ComparisonView::chooseBefore);
  connect(runs_[1], &QComboBox::activated, this, &ComparisonView::chooseAfter);
  connect(swap_, &QPushButton::clicked, this, [this] {
    std::vector<std::filesystem::path> files = files_;
    std::iter_swap(files.begin(), std::ranges::find(files, after_));
    start(std::move(files), files_.front());
  });
  for (std::size_t side = 0; side < steps_.size(); ++side)
    connect(steps_[side], &QSpinBox::valueChanged, this, [this, side](int step) { chooseStep(side, step); });
  connect(timelines_, &ChartWidget::moved, this, &ComparisonView::loadTimelines);
  connect(timelines_, &ChartWidget::resized, this, &ComparisonView::loadTimelines);
  connect(verdicts_, &ChartWidget::resized, this, &ComparisonView::fitVerdicts, Qt::QueuedConnection);
  connect(split_, &QSplitter::splitterMoved, this, [this] { splitChosen_ = true; });
  connect(&figures_, &BackgroundQueue::failed, this, [this](const QString& message) {
    verdicts_->setChart(emptyChart("These runs cannot be compared", message.toStdString()));
  });
  connect(&spans_, &BackgroundQueue::failed, this, [this](const QString& message) {
    timelines_->setChart(emptyChart("Their timelines cannot be shown", message.toStdString()));
  });
  compare({});
}

QLayout* ComparisonView::makeControls() {
  auto* row = new QHBoxLayout;
  row->setContentsMargins(10, 4, 10, 4);
  row->setSpacing(6);
  for (std::size_t side = 0; side < runs_.size(); ++side) {
    const QString role = side == 0 ? tr("Before") : tr("After");
    runs_[side]->setAccessibleName(role);
    runs_[side]->setPlaceholderText(tr("choose a run…"));
    runs_[side]->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    runs_[side]->setMinimumContentsLength(10);
    runs_[side]->setEnabled(false);
    steps_[side]->setAccessibleName(tr("%1: the aligned step").arg(role));
    steps_[side]->setToolTip(tr("The step that starts at 0 on the timelines"));
    steps_[side]->setPrefix(tr("step "));
    steps_[side]->setKeyboardTracking(false);
    row->addWidget(plainLabel(role, "muted"));
    row->addWidget(runs_[side], 1);
    row->addWidget(steps_[side]);
    row->addSpacing(8);
  }
  swap_->setToolTip(tr("Exchange before and after"));
  row->addWidget(swap_);
  return row;
}

void ComparisonView::compare(std::vector<std::filesystem::path> files) {
  std::filesystem::path after = files.size() < 2 ? std::filesystem::path() : files.back();
  start(std::move(files), std::move(after));
}

void ComparisonView::start(std::vector<std::filesystem::path> files, std::filesystem::path after) {
  figures_.discard();
  spans_.discard();
  timer_.stop();
  files_ = std::move(files);
  after_ = std::move(after);
  aligned_.reset();
  stepsChosen_ = false;
  for (const std::filesystem::path& file : files_) addChoice(qtPath(file.filename()), file);
  runs_[0]->setCurrentIndex(files_.empty() ? -1 : runs_[0]->findData(qtPath(files_.front())));
  runs_[1]->setCurrentIndex(runs_[1]->findData(qtPath(after_)));
  swap_->setEnabled(!after_.empty());
  showSteps();
  verdicts_->setChart(after_.empty() ? comparisonChart({}) : emptyChart("Comparing…", ""));
  for (ChartWidget* chart : {timelines_, differences_}) {
    chart->setChart(emptyChart("", ""));
    chart->setVisible(!after_.empty());
  }
  refresh();
}

std::filesystem::path ComparisonView::baselineOf(const std::filesystem::path& run) const {
  const auto found = std::ranges::find(files_, run);
  return found == files_.begin() || found == files_.end() ? std::filesystem::path() : files_.front();
}

void ComparisonView::addChoice(const QString& title, const std::filesystem::path& file) {
  for (QComboBox* choice : runs_) {
    if (choice->findData(qtPath(file)) >= 0) continue;
    choice->addItem(title, qtPath(file));
    choice->setItemData(choice->count() - 1, "<qt>" + richText(file.string()), Qt::ToolTipRole);
    choice->setEnabled(choice->count() > 1);
  }
}

void ComparisonView::setTheme(Theme theme) {
  for (ChartWidget* chart : {verdicts_, timelines_, differences_}) chart->setTheme(theme);
}

void ComparisonView::showEvent(QShowEvent* /*event*/) {
  if (stale_) refresh();
}

void ComparisonView::chooseBefore() {
  const std::filesystem::path before = chosenIn(*runs_[0]), after = chosenIn(*runs_[1]);
  if (after.empty())
    emit baselineChosen(before);
  else
    compare({before, before == after && !files_.empty() ? files_.front() : after});
}

void ComparisonView::chooseAfter() {
  const std::filesystem::path before = chosenIn(*runs_[0]), after = chosenIn(*runs_[1]);
  if (!baselineOf(after).empty())
    start(files_, after);  // Another layout of the same trial.
  else if (!before.empty())
    compare({before == after && !after_.empty() ? after_ : before, after});
}

void ComparisonView::chooseStep(std::size_t side, int step) {
  if (!aligned_) return;
  stepsChosen_ = true;
  aligned_->at(side).step = step;
  if (sameSteps_ && side == 0) aligned_->back().step = step;
  showSteps();
  loadTimelines();
}

void ComparisonView::refresh() {
  stale_ = !isVisible();
  if (stale_ || after_.empty()) return;
  figures_.submit([this, files = files_, shown = after_] {
    QElapsedTimer clock;
    clock.start();
    const auto reading = std::make_shared<Reading>();
    const RunReader before(files.front());
    // States are read first, so that the last refresh comes after the last step.
    reading->live = before.info().state == RunState::Running;
    std::vector<Comparison> comparisons;
    for (std::size_t i = 1; i < files.size(); ++i) {
      const RunReader after(files[i]);
      reading->live = reading->live || after.info().state == RunState::Running;
      const Comparison& comparison = comparisons.emplace_back(compareRuns(before, after));
      if (files[i] != shown) continue;
      reading->differences = differencesChart(differencesOf(before, after, comparison));
      reading->aligned = alignTypicalSteps(before, after, comparison);
      reading->sameSteps = comparison.sameSteps;
    }
    reading->verdicts = comparisonChart(comparisons);
    reading->rest = restAfter(clock);
    return [this, reading] { showReading(*reading); };
  });
}

void ComparisonView::showReading(const Reading& reading) {
  verdicts_->setChart(reading.verdicts);
  differences_->setChart(reading.differences);
  fitVerdicts();
  sameSteps_ = reading.sameSteps;
  const std::optional<AlignedRuns> old = std::exchange(aligned_, reading.aligned);
  // What is being looked at stays in place while a run goes on.
  if (old && (stepsChosen_ || !timelines_->view().following()))
    for (std::size_t side = 0; side < old->size(); ++side) aligned_->at(side).step = old->at(side).step;
  showSteps();
  loadTimelines();
  if (reading.live) timer_.start(reading.rest);
}

void ComparisonView::fitVerdicts() {
  if (splitChosen_ || after_.empty()) return;
  const int room = split_->height() - split_->handleWidth();
  const int wanted =
      static_cast<int>(verdicts_->view().chart()->naturalHeight(static_cast<float>(split_->width()))) + 1;
  const int given = std::min(wanted, room * 3 / 5);
  split_->setSizes({given, room - given});
}

void ComparisonView::showSteps() {
  for (std::size_t side = 0; side < steps_.size(); ++side) {
    QSpinBox& box = *steps_[side];
    const QSignalBlocker quiet(box);
    box.setEnabled(aligned_ && !aligned_->at(side).outline->steps.empty());
    if (!box.isEnabled()) continue;
    const AlignedRun& run = aligned_->at(side);
    // Setting either would wipe a number that is being typed.
    if (box.hasFocus() && box.cleanText() != QString::number(box.value())) continue;
    box.setRange(asInt(run.outline->steps.front().step), asInt(run.outline->steps.back().step));
    box.setValue(asInt(run.step));
  }
}

void ComparisonView::loadTimelines() {
  if (!aligned_) return;
  spans_.submit([this, before = files_.front(), after = after_, aligned = *aligned_,
                 viewport = timelines_->viewport(), following = timelines_->view().following()] {
    return [this, chart = alignedTimelines(RunReader(before), RunReader(after), aligned, viewport,
                                           following)] { timelines_->setChart(chart); };
  });
}

}  // namespace weft

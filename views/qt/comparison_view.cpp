#include "views/qt/comparison_view.h"

#include <QComboBox>
#include <QElapsedTimer>
#include <algorithm>

#include "views/qt/widgets.h"
#include "views/scene/comparison_chart.h"

namespace weft {

ComparisonView::ComparisonView(Renderer renderer)
    : baseline_(named(new QComboBox, "baseline")), chart_(named(new ChartWidget(renderer), "comparison")) {
  stackUnderChoice(*this, tr("Against"), baseline_, chart_);
  baseline_->setPlaceholderText(tr("another run…"));
  baseline_->setEnabled(false);
  timer_.setSingleShot(true);
  connect(&timer_, &QTimer::timeout, this, &ComparisonView::refresh);
  connect(baseline_, &QComboBox::activated, this,
          [this] { emit baselineChosen(stdPath(baseline_->currentData().toString())); });
  connect(&queue_, &BackgroundQueue::failed, this, [this](const QString& message) {
    chart_->setChart(emptyChart("These runs cannot be compared", message.toStdString()));
  });
  compare({});
}

void ComparisonView::compare(std::vector<std::filesystem::path> files) {
  queue_.discard();
  timer_.stop();
  files_ = std::move(files);
  baseline_->setCurrentIndex(files_.empty() ? -1 : baseline_->findData(qtPath(files_.front())));
  if (files_.size() < 2)
    chart_->setChart(comparisonChart({}));
  else
    refresh();
}

std::filesystem::path ComparisonView::baselineOf(const std::filesystem::path& run) const {
  const auto found = std::ranges::find(files_, run);
  return found == files_.begin() || found == files_.end() ? std::filesystem::path() : files_.front();
}

void ComparisonView::addChoice(const QString& title, const std::filesystem::path& file) {
  baseline_->addItem(title, qtPath(file));
  baseline_->setEnabled(baseline_->count() > 1);
}

void ComparisonView::refresh() {
  queue_.submit([this, files = files_] {
    QElapsedTimer clock;
    clock.start();
    const RunReader before(files.front());
    // States are read first, so that the last refresh comes after the last step.
    bool live = before.info().state == RunState::Running;
    std::vector<Comparison> comparisons;
    for (std::size_t i = 1; i < files.size(); ++i) {
      const RunReader after(files[i]);
      live = live || after.info().state == RunState::Running;
      comparisons.push_back(compareRuns(before, after));
    }
    return [this, chart = comparisonChart(comparisons), live, rest = restAfter(clock)] {
      chart_->setChart(chart);
      if (live) timer_.start(rest);
    };
  });
}

}  // namespace weft

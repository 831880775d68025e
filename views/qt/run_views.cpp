#include "views/qt/run_views.h"

#include <QComboBox>

#include "views/qt/figure_strip.h"
#include "views/qt/findings_view.h"
#include "views/qt/log_view.h"
#include "views/qt/widgets.h"
#include "views/scene/balance_chart.h"
#include "views/scene/breakdown_chart.h"
#include "views/scene/statistics_chart.h"
#include "views/scene/traffic_chart.h"

namespace weft {

RunViews::RunViews(Renderer renderer, QObject* parent)
    : QObject(parent),
      timeline(named(new ChartWidget(renderer), "timeline")),
      breakdown(named(new ChartWidget(renderer), "breakdown")),
      statistics(named(new ChartWidget(renderer), "statistics")),
      curves(named(new ChartWidget(renderer), "curves")),
      balancePanel(new QWidget),
      trafficPanel(new QWidget),
      figures(new FigureStrip),
      findings(named(new FindingsView, "findings")),
      log(new LogView),
      balance_(named(new ChartWidget(renderer), "balance")),
      traffic_(named(new ChartWidget(renderer), "traffic")),
      measure_(named(new QComboBox, "balanceMeasure")),
      kind_(named(new QComboBox, "trafficKind")) {
  measure_->addItems({tr("cost"), tr("tokens")});
  stackUnderChoice(*balancePanel, tr("Measure"), measure_, balance_);
  stackUnderChoice(*trafficPanel, tr("Kind"), kind_, traffic_);

  connect(&feed_, &RunFeed::overviewLoaded, this, &RunViews::showOverview);
  connect(&feed_, &RunFeed::timelineLoaded, timeline, &ChartWidget::setChart);
  connect(&feed_, &RunFeed::detailsLoaded, this, &RunViews::showDetails);
  connect(&feed_, &RunFeed::failed, this, [this](const QString& message) {
    if (!feed_.outline()) timeline->setChart(emptyChart("This run cannot be shown", message.toStdString()));
    emit failed(message);
  });
  connect(timeline, &ChartWidget::moved, this, &RunViews::fetchTimeline);
  connect(timeline, &ChartWidget::resized, this, &RunViews::fetchTimeline);
  connect(timeline, &ChartWidget::stepClicked, this, &RunViews::showStep);
  connect(curves, &ChartWidget::stepClicked, this, &RunViews::showStep);
  connect(findings, &FindingsView::stepChosen, this, &RunViews::showStep);
  connect(measure_, &QComboBox::activated, this, &RunViews::showBalance);
  connect(kind_, &QComboBox::textActivated, this, [this](const QString& kind) {
    chosenKind_ = kind;
    showTraffic();
  });
  open({});
}

void RunViews::open(const std::filesystem::path& file) {
  feed_.open(file);
  timeline->setChart(
      file.empty()
          ? emptyChart("No run yet",
                       "Press Start to train a job, or open a job, a run file or a trace with Ctrl+O.")
          : emptyChart("Opening the run…", ""));
  breakdown->setChart(breakdownChart({}));
  statistics->setChart(statisticsChart({}));
  curves->setChart(curvesChart({}));
  figures->setSummary({});
  findings->setSummary({});
  log->clear();
  showDetails({});
  fetchTimeline();
}

void RunViews::showStep(qint64 step) {
  if (!feed_.outline()) return;
  if (const std::optional<Range> window = feed_.outline()->windowOf({step, step}))
    timeline->showRange(*window);
}

void RunViews::setFollowing(bool following) {
  if (following)
    timeline->moveView(Move::FollowLatest);
  else
    timeline->showRange(timeline->view().window());
  emit followingChanged(timeline->view().following());
}

std::optional<StepRange> RunViews::shownSteps() const {
  return details_.traffic.steps > 0 ? std::optional(details_.steps) : std::nullopt;
}

void RunViews::setTheme(Theme theme) {
  for (ChartWidget* chart : {timeline, breakdown, statistics, curves, balance_, traffic_})
    chart->setTheme(theme);
  findings->setTheme(theme);
  log->setTheme(theme);
}

void RunViews::showOverview(const RunOverview& overview) {
  breakdown->setChart(overview.breakdown);
  statistics->setChart(overview.statistics);
  curves->setChart(overview.curves);
  figures->setSummary(overview.summary);
  findings->setSummary(overview.summary);
  log->append(overview.newLogs);
  emit infoLoaded(overview.summary.info);
}

void RunViews::showDetails(const StepDetails& details) {
  details_ = details;
  QStringList kinds;
  for (const std::string& kind : trafficKinds(details.traffic)) kinds << QString::fromStdString(kind);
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
  showBalance();
  showTraffic();
}

void RunViews::showBalance() {
  balance_->setChart(
      balanceChart(details_.balance, details_.steps, static_cast<LoadMeasure>(measure_->currentIndex())));
}

void RunViews::showTraffic() {
  traffic_->setChart(trafficChart(details_.traffic, kind_->currentText().toStdString(), details_.steps));
}

void RunViews::fetchTimeline() {
  const ChartView& view = timeline->view();
  emit followingChanged(view.following());
  Viewport viewport = view.viewport();
  viewport.size = {static_cast<float>(timeline->width()), static_cast<float>(timeline->height())};
  feed_.look(viewport, view.following());
}

}  // namespace weft

#include "views/qt/overview_view.h"

#include <QBoxLayout>
#include <algorithm>

#include "views/qt/findings_view.h"
#include "views/qt/splitter.h"
#include "views/qt/widgets.h"
#include "views/scene/breakdown_chart.h"
#include "views/scene/figures.h"
#include "views/scene/kernel_chart.h"
#include "views/scene/run_outline.h"
#include "views/scene/step_chart.h"

namespace weft {
namespace {

enum Lane : std::uint8_t { kBreakdown, kSteps };

}  // namespace

OverviewView::OverviewView(RunContext& context)
    : RunView(context),
      findings_(named(new FindingsView, "findings")),
      breakdown_(makeChart("breakdown")),
      steps_(makeChart("steps")),
      kernels_(makeChart("longestKernels")) {
  auto* charts = new QWidget;
  auto* stack = new QVBoxLayout(charts);
  stack->setContentsMargins(4, 2, 4, 2);
  for (ChartWidget* chart : {breakdown_, kernels_, steps_}) stack->addWidget(chart, 1);
  stack->addStretch();
  column().addWidget(splitterOf(Qt::Horizontal, {{findings_, 4}, {charts, 9}}), 1);
  kernels_->hide();

  connect(breakdown_, &ChartWidget::resized, this, &OverviewView::fitCharts, Qt::QueuedConnection);
  connect(findings_, &FindingsView::remedyChosen, &context, &RunContext::layoutProposed);
  connect(findings_, &FindingsView::evidenceChosen, this, [&context](const Pick& pick) {
    context.select(pick.selection);
    context.reveal(pick);
  });
}

void OverviewView::setCanEdit(bool canEdit) { findings_->setCanEdit(canEdit); }

void OverviewView::clear() {
  findings_->setSummary(nullptr,
                        context().file().empty() ? tr("What slows a run is listed here.") : QString());
  findings_->setTheme(context().theme());
  steps_->hide();
  kernels_->hide();
  breakdown_->setMaximumHeight(QWIDGETSIZE_MAX);
}

void OverviewView::refresh(const RunChanges& changes) {
  const std::shared_ptr<const Summary>& summary = context().summary();
  if (changes.theme) findings_->setTheme(context().theme());
  if (changes.summary) {
    findings_->setSummary(summary, context().problem().isEmpty() ? tr("Looking for what slows this run…")
                                                                 : context().problem());
    kernels_->setVisible(summary && !summary->kernels.empty());
    if (summary) showChart(*kernels_, kernelChart(summary->kernels));
  }
  if (changes.summary || changes.selection) showBreakdown();
  if (!changes.outline) return;
  const RunOutline& outline = *context().outline();
  const bool hasHistory = outline.steps.size() > 1 || !isForeign(outline.info);
  steps_->setVisible(hasHistory);
  if (hasHistory)
    load([](const RunReader& run) { return stepChart(stepHistoryOf(run)); },
         [this](ChartPtr chart) { showChart(*steps_, std::move(chart)); }, kSteps);
}

void OverviewView::showBreakdown() {
  const auto show = [this](ChartPtr chart) { showChart(*breakdown_, std::move(chart)); };
  Selection selection = context().selection();
  // Among many ranks, a slow one would be lost in its neighbours' bar.
  if (const std::shared_ptr<const Summary>& summary = context().summary();
      summary && selection.ranks.empty()) {
    const auto slow = std::ranges::find(summary->findings, "slow_rank", &Finding::kind);
    if (slow != summary->findings.end()) selection.ranks = slow->ranks;
  }
  if (selection.steps) {
    load([selection](
             const RunReader& run) { return breakdownChart(breakdownOf(run, *selection.steps), selection); },
         show, kBreakdown);
    return;
  }
  dropLoads(kBreakdown);
  if (context().summary())
    show(breakdownChart(context().summary()->breakdown, selection));
  else
    show(emptyChart(context().problem().isEmpty() ? "Adding up the steps…" : "The steps cannot be added up",
                    ""));
}

void OverviewView::showChart(ChartWidget& widget, ChartPtr chart) {
  widget.setChart(std::move(chart));
  fitCharts();
}

/// No chart takes more room than it can use.
void OverviewView::fitCharts() {
  if (!context().summary()) return;
  for (ChartWidget* widget : {breakdown_, kernels_, steps_}) {
    const ChartPtr& chart = widget->view().chart();
    if (!chart) continue;
    const float natural = chart->naturalHeight(static_cast<float>(breakdown_->width()));
    const float most = widget == steps_ ? 1.6F * natural : natural;
    widget->setMaximumHeight(std::max(static_cast<int>(most), widget->minimumHeight()));
  }
}

}  // namespace weft

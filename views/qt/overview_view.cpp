#include "views/qt/overview_view.h"

#include <QBoxLayout>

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
  stack->addWidget(breakdown_, 1);
  auto* lower = new QHBoxLayout;
  lower->addWidget(steps_, 2);
  lower->addWidget(kernels_, 3);
  stack->addLayout(lower, 1);
  stack->addStretch();
  column().addWidget(splitterOf(Qt::Horizontal, {{findings_, 4}, {charts, 9}}), 1);
  kernels_->hide();

  connect(breakdown_, &ChartWidget::resized, this, &OverviewView::fitBreakdown, Qt::QueuedConnection);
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
    if (summary) kernels_->setChart(kernelChart(summary->kernels));
  }
  if (changes.summary || changes.selection) showBreakdown();
  if (!changes.outline) return;
  const RunOutline& outline = *context().outline();
  const bool hasHistory = outline.steps.size() > 1 || !isForeign(outline.info);
  steps_->setVisible(hasHistory);
  if (hasHistory)
    load([](const RunReader& run) { return stepChart(stepHistoryOf(run)); },
         [this](ChartPtr chart) { steps_->setChart(std::move(chart)); }, kSteps);
}

void OverviewView::showBreakdown() {
  const auto show = [this](ChartPtr chart) {
    breakdown_->setChart(std::move(chart));
    fitBreakdown();
  };
  const Selection& selection = context().selection();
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

/// The bars of a few ranks leave their room to the charts below.
void OverviewView::fitBreakdown() {
  const ChartPtr& chart = breakdown_->view().chart();
  if (!chart || !context().summary()) return;
  const auto natural = static_cast<int>(chart->naturalHeight(static_cast<float>(breakdown_->width())));
  breakdown_->setMaximumHeight(std::max(natural, breakdown_->minimumHeight()));
}

}  // namespace weft

#include "views/qt/pipeline_view.h"

#include <QKeyEvent>
#include <QSpinBox>
#include <algorithm>

#include "profiler/analysis/rank_places.h"
#include "views/qt/widgets.h"
#include "views/scene/pipeline_chart.h"
#include "views/scene/run_outline.h"

namespace weft {
namespace {

int asInt(std::int64_t value) {
  return static_cast<int>(std::clamp<std::int64_t>(value, -1, std::numeric_limits<int>::max()));
}

}  // namespace

PipelineView::PipelineView(RunContext& context)
    : RunView(context),
      step_(named(new QSpinBox, "pipelineStep")),
      microbatch_(named(new QSpinBox, "pipelineMicrobatch")),
      chart_(addChart("pipeline")) {
  step_->setToolTip(tr("The step to show. [ and ] go to the one before and after."));
  microbatch_->setToolTip(
      tr("The microbatch to follow through the ranks. , and . go to the one before and after."));
  microbatch_->setMinimum(-1);
  microbatch_->setSpecialValueText(tr("none"));
  for (QSpinBox* box : {step_, microbatch_}) {
    box->setKeyboardTracking(false);
    box->setMinimumWidth(76);
  }
  addControl(step_, tr("Step"));
  addControl(microbatch_, tr("Follow microbatch"));
  QLabel* hint = plainLabel(
      tr("Click a bubble to see what it waited for, or an action to follow its microbatch."), "muted");
  hint->setIndent(12);
  hint->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  addControl(hint, {}, 1);
  connect(step_, &QSpinBox::valueChanged, this, &PipelineView::selectStep);
  connect(microbatch_, &QSpinBox::valueChanged, this, &PipelineView::selectMicrobatch);
}

void PipelineView::clear() {
  step_->setEnabled(false);
  microbatch_->setEnabled(false);
}

void PipelineView::refresh(const RunChanges& changes) {
  if (!changes.focus && !changes.selection) return;
  Selection selection = context().selection();
  selection.steps = context().focusSteps();
  load([selection](const RunReader& run) { return pipelineChart(run, selection); },
       [this](ChartPtr chart) { chart_->setChart(std::move(chart)); });

  const RunOutline& outline = *context().outline();
  if (!selection.steps || outline.steps.empty()) return;
  const QSignalBlocker quietStep(step_), quietMicrobatch(microbatch_);
  step_->setEnabled(true);
  microbatch_->setEnabled(true);
  // A run that grows must not take back what is being typed.
  if (!changes.selection && (step_->hasFocus() || microbatch_->hasFocus())) return;
  step_->setRange(asInt(outline.steps.front().step), outline.info.state == RunState::Running
                                                         ? std::numeric_limits<int>::max()
                                                         : asInt(outline.steps.back().step));
  step_->setValue(asInt(std::min(selection.steps->last, outline.steps.back().step)));
  constexpr int kMostIfUnknown = 10000;
  const int microbatches = microbatchesOf(outline.info);
  microbatch_->setMaximum((microbatches > 0 ? microbatches : kMostIfUnknown) - 1);
  microbatch_->setValue(selection.microbatch.value_or(-1));
}

void PipelineView::selectStep(int step) {
  if (!context().outline() || context().outline()->steps.empty()) return;
  const std::int64_t finished = std::min<std::int64_t>(step, context().outline()->steps.back().step);
  const QSignalBlocker quiet(step_);
  step_->setValue(asInt(finished));
  context().select(context().selection().with({StepRange{finished, finished}}));
}

void PipelineView::selectMicrobatch(int microbatch) {
  Selection selection = context().selection();
  selection.time.reset();
  selection.microbatch = microbatch >= 0 ? std::optional(microbatch) : std::nullopt;
  context().select(std::move(selection));
}

void PipelineView::chartClicked(const Click& click) {
  if (click.pick.item.type() == typeid(SchedulePick) && !click.twice && !click.extends)
    context().select(click.pick.selection);
  else
    RunView::chartClicked(click);
}

void PipelineView::keyPressEvent(QKeyEvent* event) {
  switch (step_->isEnabled() ? event->key() : 0) {
    case Qt::Key_BracketLeft: step_->setValue(step_->value() - 1); break;
    case Qt::Key_BracketRight: step_->setValue(step_->value() + 1); break;
    case Qt::Key_Comma: microbatch_->setValue(microbatch_->value() - 1); break;
    case Qt::Key_Period: microbatch_->setValue(microbatch_->value() + 1); break;
    default: RunView::keyPressEvent(event);
  }
}

}  // namespace weft

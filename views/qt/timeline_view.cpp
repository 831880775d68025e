#include "views/qt/timeline_view.h"

#include <QPushButton>

#include "views/qt/widgets.h"
#include "views/scene/timeline_chart.h"
#include "views/scene/timeline_layout.h"

namespace weft {

TimelineView::TimelineView(RunContext& context)
    : RunView(context),
      chart_(addChart("timeline")),
      follow_(named(new QPushButton(tr("Follow latest")), "followButton")) {
  follow_->setCheckable(true);
  follow_->setChecked(true);
  follow_->setToolTip(tr("Keep the timeline on the latest steps (F)"));
  addControl(follow_);
  connect(follow_, &QPushButton::clicked, this, [this](bool follow) {
    if (follow)
      chart_->moveView(Move::FollowLatest);
    else
      chart_->showRange(chart_->view().window());
  });
  connect(chart_, &ChartWidget::moved, this, &TimelineView::fetch);
  connect(chart_, &ChartWidget::resized, this, &TimelineView::fetch);
}

void TimelineView::refresh(const RunChanges& changes) {
  // With no spans yet, but with an axis that a pick can move along.
  if (changes.run) chart_->setChart(timelineChart(context().outline(), {}));
  if (changes.outline) fetch();
}

void TimelineView::showPick(const Pick& pick) {
  const RunOutline& outline = *context().outline();
  const Selection& chosen = pick.selection;
  if (chosen.time)
    chart_->showRange({outline.onAxis(chosen.time->startNs), outline.onAxis(chosen.time->endNs)});
  else if (const auto window = chosen.steps ? outline.windowOf(*chosen.steps) : std::nullopt)
    chart_->showRange(*window);
}

void TimelineView::fetch() {
  constexpr double kScreensOnEachSide = 0.5;
  const std::shared_ptr<const RunOutline> outline = context().outline();
  if (!outline || !inSight()) return;
  const bool following = chart_->view().following();
  follow_->setChecked(following);
  Viewport viewport = chart_->viewport();
  if (following) viewport.window = outline->domain().latest;
  context().setShownSteps(following ? std::nullopt : outline->stepsIn(viewport.window));
  load(
      [outline, viewport](const RunReader& run) {
        return timelineChart(outline, run.timeline(timelineQueryFor(*outline, viewport, kScreensOnEachSide)));
      },
      [this](ChartPtr chart) { chart_->setChart(std::move(chart)); });
}

}  // namespace weft

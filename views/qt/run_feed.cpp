#include "views/qt/run_feed.h"

#include <QElapsedTimer>

#include "views/scene/breakdown_chart.h"
#include "views/scene/timeline_chart.h"
#include "views/scene/timeline_layout.h"

namespace weft {
namespace {

constexpr std::int64_t kMostNewLogLines = 2000;
constexpr double kTimelineMargin = 0.5;

RunOverview overviewOf(const RunReader& run, std::vector<RunCurves> curves, std::int64_t lastLogId) {
  RunOverview overview;
  run.snapshot([&] {
    overview = {.outline = outlineOf(run),
                .summary = summarize(run),
                .newLogs = run.logs(lastLogId, kMostNewLogLines)};
    curves.push_back(titledCurvesOf(run));
  });
  overview.breakdown = breakdownChart(overview.summary.breakdown);
  overview.curves = curvesChart(std::move(curves));
  return overview;
}

bool unchanged(const RunInfo& now, const RunOutline* before) {
  return before != nullptr && now.revision == before->info.revision && now.state == before->info.state;
}

}  // namespace

RunFeed::RunFeed() {
  timer_.setSingleShot(true);
  connect(&timer_, &QTimer::timeout, this, &RunFeed::refresh);
  for (BackgroundQueue* queue : {&overviews_, &timelines_, &details_})
    connect(queue, &BackgroundQueue::failed, this, &RunFeed::failed);
}

void RunFeed::open(const std::filesystem::path& file) {
  for (BackgroundQueue* queue : {&overviews_, &timelines_, &details_}) queue->discard();
  timer_.stop();
  file_ = file;
  outline_.reset();
  ancestors_.reset();
  detailedSteps_.reset();
  lastLogId_ = 0;
  if (!file_.empty()) refresh();
}

void RunFeed::refresh() {
  overviews_.submit([this, file = file_, before = outline_, known = ancestors_, lastLogId = lastLogId_] {
    QElapsedTimer clock;
    clock.start();
    const RunReader run(file);
    const auto ancestors =
        known ? known : std::make_shared<const std::vector<RunCurves>>(ancestorCurvesOf(run));
    std::shared_ptr<const RunOverview> overview;
    if (!unchanged(run.info(), before.get()))
      overview = std::make_shared<const RunOverview>(overviewOf(run, *ancestors, lastLogId));
    return [this, overview, ancestors, rest = restAfter(clock)] {
      ancestors_ = ancestors;
      if (overview) outline_ = overview->outline;
      if (overview && !overview->newLogs.empty()) lastLogId_ = overview->newLogs.back().id;
      if (outline_->info.state == RunState::Running) timer_.start(rest);
      if (overview) emit overviewLoaded(*overview);
    };
  });
}

void RunFeed::look(const Viewport& viewport) {
  if (!outline_) return;
  timelines_.submit([this, file = file_, outline = outline_, viewport] {
    Timeline spans = RunReader(file).timeline(timelineQueryFor(*outline, viewport, kTimelineMargin));
    return [this, chart = timelineChart(outline, std::move(spans))] { emit timelineLoaded(chart); };
  });

  const std::optional<StepRange> steps = outline_->stepsIn(viewport.window);
  if (!steps || steps == detailedSteps_) return;
  detailedSteps_ = steps;
  details_.submit([this, file = file_, range = *steps] {
    const RunReader run(file);
    const auto details =
        std::make_shared<const StepDetails>(StepDetails{range, balanceOf(run, range), trafficOf(run, range)});
    return [this, details] { emit detailsLoaded(*details); };
  });
}

}  // namespace weft

#include "views/qt/run_feed.h"

#include <QElapsedTimer>

#include "views/scene/breakdown_chart.h"
#include "views/scene/statistics_chart.h"
#include "views/scene/timeline_chart.h"
#include "views/scene/timeline_layout.h"

namespace weft {
namespace {

constexpr std::int64_t kMostNewLogLines = 2000;
constexpr int kMostTries = 4;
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
  overview.statistics = statisticsChart(overview.summary);
  overview.curves = curvesChart(std::move(curves));
  return overview;
}

ChartPtr timelineOf(const RunReader& run, const std::shared_ptr<const RunOutline>& outline,
                    const Viewport& viewport) {
  return timelineChart(outline, run.timeline(timelineQueryFor(*outline, viewport, kTimelineMargin)));
}

std::shared_ptr<const StepDetails> detailsOf(const RunReader& run, StepRange steps) {
  return std::make_shared<const StepDetails>(
      StepDetails{steps, balanceOf(run, steps), trafficOf(run, steps)});
}

bool unchanged(const RunInfo& now, const RunOutline* before) {
  return before != nullptr && now.revision == before->info.revision && now.state == before->info.state;
}

}  // namespace

/// All of a refresh arrives at once, so that the window is composed once for it. On software OpenGL that is
/// most of what watching a job costs.
struct RunFeed::Update {
  std::shared_ptr<const std::vector<RunCurves>> ancestors;
  std::optional<RunOverview> overview;
  ChartPtr timeline;
  std::shared_ptr<const StepDetails> details;
  std::uint64_t looks = 0;
  std::chrono::milliseconds rest{};
};

RunFeed::RunFeed() {
  timer_.setSingleShot(true);
  connect(&timer_, &QTimer::timeout, this, &RunFeed::refresh);
  for (BackgroundQueue* queue : {&timelines_, &details_})
    connect(queue, &BackgroundQueue::failed, this, &RunFeed::failed);
  // One failed read of a live file, as when its writer holds a lock, must not freeze the views for good.
  connect(&overviews_, &BackgroundQueue::failed, this, [this](const QString& message) {
    if (outline_ && ++failures_ < kMostTries)
      timer_.start(std::chrono::seconds(1));
    else
      emit failed(message);
  });
}

void RunFeed::open(const std::filesystem::path& file) {
  for (BackgroundQueue* queue : {&overviews_, &timelines_, &details_}) queue->discard();
  timer_.stop();
  file_ = file;
  outline_.reset();
  ancestors_.reset();
  detailedSteps_.reset();
  lastLogId_ = 0;
  following_ = true;
  if (!file_.empty()) refresh();
}

void RunFeed::look(const Viewport& viewport, bool following) {
  viewport_ = viewport;
  following_ = following;
  ++looks_;
  fetchLook();
}

void RunFeed::refresh() {
  overviews_.submit([this, file = file_, before = outline_, known = ancestors_, lastLogId = lastLogId_,
                     viewport = viewport_, following = following_, looks = looks_]() mutable {
    QElapsedTimer clock;
    clock.start();
    const RunReader run(file);
    const auto update = std::make_shared<Update>();
    update->ancestors = known ? known : std::make_shared<const std::vector<RunCurves>>(ancestorCurvesOf(run));
    if (!unchanged(run.info(), before.get()))
      update->overview = overviewOf(run, *update->ancestors, lastLogId);
    if (update->overview && following) {
      const std::shared_ptr<const RunOutline>& outline = update->overview->outline;
      viewport.window = outline->domain().latest;
      update->timeline = timelineOf(run, outline, viewport);
      if (const auto steps = outline->stepsIn(viewport.window)) update->details = detailsOf(run, *steps);
    }
    update->looks = looks;
    update->rest = restAfter(clock);
    return [this, update] { deliver(*update); };
  });
}

void RunFeed::deliver(const Update& update) {
  failures_ = 0;
  ancestors_ = update.ancestors;
  if (update.overview) outline_ = update.overview->outline;
  if (outline_->info.state == RunState::Running) timer_.start(update.rest);
  if (!update.overview) return;
  if (!update.overview->newLogs.empty()) lastLogId_ = update.overview->newLogs.back().id;
  if (update.timeline && update.looks == looks_) {
    timelines_.discard();
    details_.discard();
    detailedSteps_ = update.details ? std::optional(update.details->steps) : std::nullopt;
    emit timelineLoaded(update.timeline);
    if (update.details) emit detailsLoaded(*update.details);
  } else {
    fetchLook();
  }
  emit overviewLoaded(*update.overview);
}

void RunFeed::fetchLook() {
  if (!outline_) return;
  if (following_) viewport_.window = outline_->domain().latest;
  timelines_.submit([this, file = file_, outline = outline_, viewport = viewport_] {
    return [this, chart = timelineOf(RunReader(file), outline, viewport)] { emit timelineLoaded(chart); };
  });

  const std::optional<StepRange> steps = outline_->stepsIn(viewport_.window);
  if (!steps || steps == detailedSteps_) return;
  detailedSteps_ = steps;
  details_.submit([this, file = file_, range = *steps] {
    return [this, details = detailsOf(RunReader(file), range)] { emit detailsLoaded(*details); };
  });
}

}  // namespace weft

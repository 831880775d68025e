#pragma once
#include <QTimer>
#include <filesystem>

#include "profiler/analysis/balance.h"
#include "profiler/analysis/summary.h"
#include "profiler/analysis/traffic.h"
#include "views/qt/background_queue.h"
#include "views/scene/curves_chart.h"
#include "views/scene/run_outline.h"

namespace weft {

/// What is shown of a run as a whole.
struct RunOverview {
  std::shared_ptr<const RunOutline> outline;
  Summary summary;
  ChartPtr breakdown, statistics, curves;
  std::vector<LogRow> newLogs;  ///< Since the overview before.
};

/// What is shown of the steps on the timeline.
struct StepDetails {
  StepRange steps;
  RunBalance balance;
  Traffic traffic;
};

/// Reads one run file in the background, again and again while it is being written.
class RunFeed : public QObject {
  Q_OBJECT
public:
  RunFeed();

  void open(const std::filesystem::path& file);
  const std::filesystem::path& file() const { return file_; }
  /// Null until the first overview.
  const std::shared_ptr<const RunOutline>& outline() const { return outline_; }
  /// Fetches a timeline for `viewport`, or for the latest steps if `following`, and the details of its steps.
  /// While following, both come again with each overview.
  void look(const Viewport& viewport, bool following);

signals:
  void overviewLoaded(const weft::RunOverview& overview);
  void timelineLoaded(const weft::ChartPtr& timeline);
  void detailsLoaded(const weft::StepDetails& details);
  void failed(const QString& message);

private:
  struct Update;

  void refresh();
  void deliver(const Update& update);
  void fetchLook();

  std::filesystem::path file_;
  std::shared_ptr<const RunOutline> outline_;
  std::shared_ptr<const std::vector<RunCurves>> ancestors_;
  Viewport viewport_;
  bool following_ = true;
  std::uint64_t looks_ = 0;
  std::optional<StepRange> detailedSteps_;
  std::int64_t lastLogId_ = 0;
  int failures_ = 0;
  QTimer timer_;
  // Apart, so that a slow summary never holds up zooming.
  BackgroundQueue overviews_, timelines_, details_;
};

}  // namespace weft

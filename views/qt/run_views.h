#pragma once
#include <QObject>

#include "views/qt/chart_widget.h"
#include "views/qt/run_feed.h"

class QComboBox;

namespace weft {

class FigureStrip;
class FindingsView;
class LogView;

/// The widgets that show one run, linked by the steps on the timeline. The host places them and owns them.
class RunViews : public QObject {
  Q_OBJECT
public:
  RunViews(Renderer renderer, QObject* parent);

  /// Shows a run, live if it is still being written. With an empty path, shows how to begin.
  void open(const std::filesystem::path& file);
  const std::filesystem::path& file() const { return feed_.file(); }
  void showStep(qint64 step);
  void setFollowing(bool following);
  /// The steps on the timeline.
  std::optional<StepRange> shownSteps() const;
  void setTheme(Theme theme);

  ChartWidget *const timeline, *const breakdown, *const statistics, *const curves;
  QWidget *const balancePanel, *const trafficPanel;
  FigureStrip* const figures;
  FindingsView* const findings;
  LogView* const log;

signals:
  void followingChanged(bool following);
  void infoLoaded(const weft::RunInfo& info);
  void failed(const QString& message);

private:
  void showOverview(const RunOverview& overview);
  void showDetails(const StepDetails& details);
  void showBalance();
  void showTraffic();
  void fetchTimeline();

  ChartWidget *balance_, *traffic_;
  QComboBox *measure_, *kind_;
  QString chosenKind_;
  StepDetails details_;
  RunFeed feed_;
};

}  // namespace weft

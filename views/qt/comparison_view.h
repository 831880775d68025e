#pragma once
#include <QTimer>
#include <filesystem>
#include <vector>

#include "views/qt/background_queue.h"
#include "views/qt/chart_widget.h"
#include "views/scene/aligned_timelines.h"

class QComboBox;
class QPushButton;
class QSpinBox;
class QSplitter;

namespace weft {

/// Sets runs against the first of them: a verdict for each, and for one of them aligned timelines and a table
/// of differences. It keeps up while any is live.
class ComparisonView : public QWidget {
  Q_OBJECT
public:
  explicit ComparisonView(Renderer renderer);

  void compare(std::vector<std::filesystem::path> files);
  /// What `run` is being set against; empty if nothing.
  std::filesystem::path baselineOf(const std::filesystem::path& run) const;
  /// Offers a run for either side.
  void addChoice(const QString& title, const std::filesystem::path& file);
  void setTheme(Theme theme);

signals:
  /// It was chosen with no other run to set against it.
  void baselineChosen(const std::filesystem::path& file);

protected:
  void showEvent(QShowEvent* event) override;

private:
  struct Reading;

  QLayout* makeControls();
  void start(std::vector<std::filesystem::path> files, std::filesystem::path after);
  void chooseBefore();
  void chooseAfter();
  void chooseStep(std::size_t side, int step);
  void refresh();
  void showReading(const Reading& reading);
  void fitVerdicts();
  void showSteps();
  void loadTimelines();

  std::array<QComboBox*, 2> runs_;
  std::array<QSpinBox*, 2> steps_;
  QPushButton* swap_;
  QSplitter* split_;  ///< Between the verdicts and the table.
  ChartWidget *verdicts_, *timelines_, *differences_;
  std::vector<std::filesystem::path> files_;
  std::filesystem::path after_;  ///< Which of them the timelines and the table show.
  std::optional<AlignedRuns> aligned_;
  bool sameSteps_ = false, stepsChosen_ = false, splitChosen_ = false, stale_ = false;
  QTimer timer_;
  BackgroundQueue figures_, spans_;  // Apart, so that a slow comparison never holds up zooming.
};

}  // namespace weft

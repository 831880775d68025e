#pragma once
#include <QTimer>
#include <QWidget>
#include <memory>

#include "profiler/analysis/history.h"
#include "views/qt/background_queue.h"
#include "views/scene/theme.h"

class QLabel;
class QPushButton;
class QTreeWidget;

namespace weft {

/// A job's runs in the runs folder, newest first, with what each changed and gained.
class HistoryView : public QWidget {
  Q_OBJECT
public:
  explicit HistoryView(std::filesystem::path runsFolder);

  /// The names that the job has had.
  void setJobFiles(std::vector<std::filesystem::path> files);
  /// Reads the folder again once the view is on show, and goes on doing so while a run is live.
  void refresh();
  void setTheme(Theme theme);

signals:
  void showRequested(const std::filesystem::path& file, const QString& title);
  /// Oldest first.
  void compareRequested(const std::vector<std::filesystem::path>& files);
  void layoutRequested(const weft::RunInfo& run);

protected:
  void showEvent(QShowEvent* event) override;

private:
  void showHistory();
  void updateButtons();
  /// Oldest first.
  std::vector<const HistoryEntry*> selected() const;
  void requestShow();
  void requestComparison();

  std::filesystem::path runsFolder_;
  std::vector<std::filesystem::path> jobFiles_;
  std::shared_ptr<HistoryReader> reader_ = std::make_shared<HistoryReader>();  ///< Used only by the queue.
  History history_;
  Theme theme_ = Theme::Light;
  QTreeWidget* table_;
  QLabel* note_;
  QPushButton *show_, *compare_, *useLayout_;
  QTimer timer_;
  BackgroundQueue queue_;
};

}  // namespace weft

#pragma once
#include <QMainWindow>
#include <filesystem>

#include "profiler/session/session.h"
#include "storage/run/run_types.h"
#include "views/qt/background_queue.h"
#include "views/qt/chart_widget.h"

class QComboBox;
class QDialog;
class QLabel;
class QProgressBar;
class QSettings;

namespace weft {

class Banner;
class ComparisonView;
class ImportBar;
class JobPanel;
class RunViews;

struct WorkbenchOptions {
  std::filesystem::path runsFolder;  ///< For the run files of jobs and imports; made when first needed.
  WorkerOptions workers;
  Renderer renderer = Renderer::Raster;
};

/// The main window: one job to edit and run, and the runs to look at. Nothing in it waits for a job or a
/// query.
class Workbench : public QMainWindow {
  Q_OBJECT
public:
  explicit Workbench(WorkbenchOptions options);

  /// Throws std::invalid_argument for a bad job, or while another runs.
  void openJob(const JobSource& source);
  /// Shows a run, and compares it with the one that it continues, or else with the one shown until now.
  void openRun(const std::filesystem::path& file);
  /// Opens a job or a run, or imports a trace or a folder of them, and shows any problem in the window.
  void openFile(const std::filesystem::path& file) { openFiles({file}); }
  /// The traces among them become one run.
  void openFiles(const std::vector<std::filesystem::path>& files);
  void startJob();
  /// Writes a report of the run and steps on show, in the background.
  void exportReport(const std::filesystem::path& output);
  /// Closes without asking, once a running job has stopped at a step boundary. A second call kills the job.
  void stopAndClose();

  void setTheme(Theme theme);
  void saveSettings(QSettings& settings) const;
  void restoreSettings(const QSettings& settings);

protected:
  void closeEvent(QCloseEvent* event) override;
  void dragEnterEvent(QDragEnterEvent* event) override;
  void dropEvent(QDropEvent* event) override;

private:
  /// Raise it when docks are added or renamed, so that older saved arrangements are dropped.
  static constexpr int kDockVersion = 2;

  // In workbench_chrome.cpp.
  void addDocks();
  void arrangeDocks();
  void arrangeForTrace(bool trace);
  void addToolBars();
  void addMenus();
  void raiseDock(const char* name);
  void openDialog(QDialog* dialog);
  void askForFiles();
  void askForFolder();
  void askForReportName();

  void showRun(const std::filesystem::path& file, const QString& title);
  void showBegunRun(std::size_t index);
  void showInfo(const RunInfo& info);
  void showProgress();

  RunViews* views_;
  ImportBar* imports_;
  JobPanel* job_;
  ComparisonView* comparison_;
  Banner* banner_;
  QComboBox* runs_;
  QLabel* status_;
  QProgressBar* progress_;
  QAction *exportAction_, *darkAction_;
  Theme theme_ = Theme::Light;
  bool closing_ = false, awaitsParent_ = false;
  QByteArray jobDocks_;  ///< The usual arrangement, while the docks are arranged for a trace.
  BackgroundQueue exports_;
};

}  // namespace weft

#include <QComboBox>
#include <QDockWidget>
#include <QFileDialog>
#include <QMenuBar>
#include <QMessageBox>
#include <QProgressBar>
#include <QPushButton>
#include <QStatusBar>

#include "views/qt/banner.h"
#include "views/qt/comparison_view.h"
#include "views/qt/dock_title.h"
#include "views/qt/figure_strip.h"
#include "views/qt/findings_view.h"
#include "views/qt/import_bar.h"
#include "views/qt/job_panel.h"
#include "views/qt/log_view.h"
#include "views/qt/run_views.h"
#include "views/qt/widgets.h"
#include "views/qt/workbench.h"

namespace weft {
namespace {

constexpr const char* kKeysHelp = R"(<table cellpadding=3>
<tr><td><b>Wheel</b>, <b>W</b>, <b>S</b></td><td>Zoom in and out</td></tr>
<tr><td><b>Drag</b>, <b>A</b>, <b>D</b></td><td>Pan</td></tr>
<tr><td><b>Ctrl+wheel</b>, <b>E</b>, <b>Q</b></td><td>Make ranks taller and shorter</td></tr>
<tr><td><b>Shift+wheel</b>, <b>↑</b>, <b>↓</b></td><td>Scroll through ranks</td></tr>
<tr><td><b>Home</b></td><td>Show the whole run</td></tr>
<tr><td><b>End</b>, <b>F</b></td><td>Follow the latest steps</td></tr>
<tr><td><b>Click</b> a step</td><td>Show it in the timeline, balance and traffic</td></tr></table>)";

}  // namespace

void Workbench::addDocks() {
  setDockNestingEnabled(true);
  setTabPosition(Qt::AllDockWidgetAreas, QTabWidget::North);
  const auto add = [this](const char* name, const QString& title, QWidget* content) {
    auto* dock = named(new QDockWidget(title, this), name);
    content->setAttribute(Qt::WA_StyledBackground);
    dock->setWidget(content);
    dock->setTitleBarWidget(new DockTitle(dock));
  };
  add("layoutDock", tr("Layout"), job_);
  add("timelineDock", tr("Timeline"), views_->timeline);
  add("breakdownDock", tr("Where the step goes"), views_->breakdown);
  add("comparisonDock", tr("Comparison"), comparison_);
  add("statisticsDock", tr("Statistics"), views_->statistics);
  add("findingsDock", tr("Findings"), views_->findings);
  add("logDock", tr("Log"), views_->log);
  add("curvesDock", tr("Curves"), views_->curves);
  add("balanceDock", tr("Balance"), views_->balancePanel);
  add("trafficDock", tr("Traffic"), views_->trafficPanel);
}

void Workbench::arrangeDocks() {
  const auto dock = [this](const char* name) { return findChild<QDockWidget*>(QString(name) + "Dock"); };
  for (QDockWidget* each : findChildren<QDockWidget*>()) {
    each->setFloating(false);
    removeDockWidget(each);
  }
  const auto split = [&](const char* first, const char* second, Qt::Orientation orientation) {
    splitDockWidget(dock(first), dock(second), orientation);
  };
  addDockWidget(Qt::LeftDockWidgetArea, dock("layout"));
  split("layout", "timeline", Qt::Horizontal);
  split("timeline", "breakdown", Qt::Vertical);
  split("breakdown", "curves", Qt::Vertical);
  split("breakdown", "findings", Qt::Horizontal);
  split("curves", "balance", Qt::Horizontal);
  split("balance", "traffic", Qt::Horizontal);
  tabifyDockWidget(dock("breakdown"), dock("comparison"));
  tabifyDockWidget(dock("breakdown"), dock("statistics"));
  tabifyDockWidget(dock("findings"), dock("log"));
  for (QDockWidget* each : findChildren<QDockWidget*>()) each->show();
  dock("breakdown")->raise();
  dock("findings")->raise();

  const int wide = width() - 260, tall = height() - 110;
  resizeDocks({dock("curves"), dock("balance"), dock("traffic")},
              {wide * 33 / 100, wide * 38 / 100, wide * 29 / 100}, Qt::Horizontal);
  resizeDocks({dock("breakdown"), dock("findings")}, {wide * 66 / 100, wide * 34 / 100}, Qt::Horizontal);
  resizeDocks({dock("layout"), dock("timeline")}, {260, wide}, Qt::Horizontal);
  resizeDocks({dock("timeline"), dock("breakdown"), dock("curves")},
              {tall * 32 / 100, tall * 35 / 100, tall * 33 / 100}, Qt::Vertical);
}

/// A trace has no loss and no loads, and its timeline needs their room.
void Workbench::arrangeForTrace(bool trace) {
  if (trace != jobDocks_.isEmpty()) return;
  if (!trace) {
    const bool problem = banner_->isVisible(), importing = imports_->isVisible();
    restoreState(std::exchange(jobDocks_, {}), kDockVersion);
    banner_->setVisible(problem);
    imports_->setVisible(importing);
    return;
  }
  jobDocks_ = saveState(kDockVersion);
  const auto dock = [this](const char* name) { return findChild<QDockWidget*>(QString(name) + "Dock"); };
  dock("balance")->hide();
  for (const char* name : {"traffic", "curves"}) tabifyDockWidget(dock("breakdown"), dock(name));
  dock("breakdown")->raise();
  resizeDocks({dock("timeline"), dock("breakdown")}, {height() * 56 / 100, height() * 32 / 100},
              Qt::Vertical);
}

void Workbench::raiseDock(const char* name) {
  auto* dock = findChild<QDockWidget*>(name);
  dock->show();
  dock->raise();
}

void Workbench::addToolBars() {
  QToolBar* bar = named(addToolBar(tr("Controls")), "controls");
  bar->setMovable(false);
  QPushButton* start = buttonFor(job_->startAction);
  start->setProperty("role", "primary");
  bar->addWidget(start);
  bar->addWidget(buttonFor(job_->stopAction));

  runs_->setPlaceholderText(tr("No run"));
  runs_->setAccessibleName(tr("The run on show"));
  runs_->setEnabled(false);
  runs_->setMinimumContentsLength(34);
  runs_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
  bar->addWidget(runs_);

  auto* follow = named(new QPushButton(tr("Follow latest")), "followButton");
  follow->setCheckable(true);
  follow->setChecked(true);
  follow->setToolTip(tr("Keep the timeline on the latest steps (F)"));
  connect(follow, &QPushButton::clicked, views_, &RunViews::setFollowing);
  connect(views_, &RunViews::followingChanged, follow, &QPushButton::setChecked);
  bar->addWidget(follow);

  auto* gap = new QWidget;
  gap->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
  bar->addWidget(gap);
  bar->addWidget(views_->figures);
  addToolBarBreak();
  addToolBar(banner_);
  addToolBarBreak();
  addToolBar(imports_);
  setContextMenuPolicy(Qt::NoContextMenu);

  progress_->setTextVisible(false);
  progress_->setFixedWidth(180);
  progress_->hide();
  status_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  status_->setIndent(6);
  statusBar()->addWidget(status_, 1);
  statusBar()->addPermanentWidget(progress_);
}

void Workbench::addMenus() {
  QMenu* file = menuBar()->addMenu(tr("&File"));
  file->addAction(tr("&Open…"), QKeySequence::Open, this, &Workbench::askForFiles);
  named(file->addAction(tr("Import a &Folder of Traces…"), Qt::CTRL | Qt::SHIFT | Qt::Key_O, this,
                        &Workbench::askForFolder),
        "importFolder");
  exportAction_->setShortcut(Qt::CTRL | Qt::Key_E);
  exportAction_->setEnabled(false);
  connect(exportAction_, &QAction::triggered, this, &Workbench::askForReportName);
  file->addAction(exportAction_);
  file->addSeparator();
  file->addAction(tr("&Quit"), Qt::CTRL | Qt::Key_Q, this, &QWidget::close);

  menuBar()
      ->addMenu(tr("&Job"))
      ->addActions({job_->startAction, job_->stopAction, job_->relaunchAction, job_->trialAction});

  QMenu* view = menuBar()->addMenu(tr("&View"));
  for (QDockWidget* dock : findChildren<QDockWidget*>()) view->addAction(dock->toggleViewAction());
  view->addSeparator();
  view->addAction(tr("&Reset Docks"), this, &Workbench::arrangeDocks);
  darkAction_->setCheckable(true);
  connect(darkAction_, &QAction::triggered, this,
          [this](bool dark) { setTheme(dark ? Theme::Dark : Theme::Light); });
  view->addAction(darkAction_);

  menuBar()->addMenu(tr("&Help"))->addAction(tr("&Mouse and Keys"), Qt::Key_F1, this, [this] {
    auto* help =
        new QMessageBox(QMessageBox::NoIcon, tr("Mouse and keys"), kKeysHelp, QMessageBox::Close, this);
    help->setTextFormat(Qt::RichText);
    openDialog(help);
  });
}

void Workbench::openDialog(QDialog* dialog) {
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->open();
}

void Workbench::askForFiles() {
  auto* dialog = new QFileDialog(
      this, tr("Open a job, runs or traces"), qtPath(views_->file().parent_path()),
      tr("Jobs, runs and traces (*.toml *.weft *.json *.gz *.zst *.sqlite *.pkl);;All files (*)"));
  dialog->setFileMode(QFileDialog::ExistingFiles);
  connect(dialog, &QFileDialog::filesSelected, this, [this](const QStringList& files) {
    std::vector<std::filesystem::path> paths;
    for (const QString& file : files) paths.push_back(stdPath(file));
    openFiles(paths);
  });
  openDialog(dialog);
}

void Workbench::askForFolder() {
  auto* dialog = new QFileDialog(this, tr("Import a folder of traces"));
  dialog->setFileMode(QFileDialog::Directory);
  connect(dialog, &QFileDialog::fileSelected, this,
          [this](const QString& folder) { openFile(stdPath(folder)); });
  openDialog(dialog);
}

void Workbench::askForReportName() {
  auto* dialog = new QFileDialog(this, tr("Export a report"), qtPath(views_->file().parent_path()),
                                 tr("Web page (*.html);;Vector picture (*.svg)"));
  dialog->setAcceptMode(QFileDialog::AcceptSave);
  dialog->setDefaultSuffix("html");
  dialog->selectFile(qtPath(views_->file().stem()));
  connect(dialog, &QFileDialog::filterSelected, dialog, [dialog](const QString& filter) {
    dialog->setDefaultSuffix(filter.contains("svg") ? "svg" : "html");
  });
  connect(dialog, &QFileDialog::fileSelected, this,
          [this](const QString& file) { exportReport(stdPath(file)); });
  openDialog(dialog);
}

}  // namespace weft

#pragma once
#include <QElapsedTimer>
#include <QTimer>

#include "views/qt/run_view.h"

class QLabel;
class QLineEdit;
class QMenu;
class QPushButton;
class QSplitter;

namespace weft {

class TimelineBrowser;
class TimelineDetailsPane;

/// All ranks over time: the controls, keys and details around a TimelineBrowser.
class TimelineView : public RunView {
  Q_OBJECT
public:
  explicit TimelineView(RunContext& context);
  ~TimelineView() override;

  /// What is changed through it shows after the next turn of the event loop.
  TimelineBrowser& browser();
  /// Whether the picture and the details are complete, and nothing moves.
  bool settled() const;

private:
  void refresh(const RunChanges& changes) override;
  void clear() override;
  void showPick(const Pick& pick) override;
  bool eventFilter(QObject* watched, QEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;

  void addControls();
  QPushButton* addButton(const QString& name, const QString& text, const QString& tip);
  void fillNotesMenu();
  void askForNote(const QString& draft);
  void wake();
  void tick();
  void showState();

  ChartWidget* chart_;
  TimelineDetailsPane* details_;
  QSplitter* splitter_;
  QComboBox* grouping_ = nullptr;
  QPushButton *critical_ = nullptr, *arrows_ = nullptr, *follow_ = nullptr;
  QMenu* notes_ = nullptr;
  QLineEdit* search_ = nullptr;
  QLabel* status_ = nullptr;
  QTimer timer_;
  QElapsedTimer sinceTick_;
  bool moving_ = false;
  std::unique_ptr<TimelineBrowser> browser_;
};

}  // namespace weft

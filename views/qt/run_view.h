#pragma once
#include <QWidget>
#include <functional>
#include <map>
#include <memory>
#include <type_traits>

#include "views/qt/run_context.h"

class QComboBox;
class QHBoxLayout;
class QVBoxLayout;

namespace weft {

class RunReader;

/// A widget that shows something of a context's run, and does no work while it is out of sight. The context
/// must outlive its use, though not its destruction.
class RunView : public QWidget {
  Q_OBJECT
public:
  explicit RunView(RunContext& context);
  ~RunView() override;

  RunContext& context() const { return context_; }
  /// Has showPick called, once the view is in sight and has been refreshed with an outline.
  void reveal(const Pick& pick);
  /// Not hidden, nor behind another dock's tab.
  bool inSight() const;
  /// Whether a refresh or a load has yet to finish.
  bool busy() const;

protected:
  /// Called only while in sight and there is an outline, with all that changed since the last call.
  virtual void refresh(const RunChanges& changes) = 0;
  /// Called before the first refresh for each run, and while there is none. Charts from makeChart already
  /// show the placeholder.
  virtual void clear() {}
  /// Brings what was picked in another view into sight. It is already selected.
  virtual void showPick(const Pick& /*pick*/) {}
  /// Selects what was picked, and reveals it on a double click. Ignores a click on nothing.
  virtual void chartClicked(const Click& click);
  /// Tells the host, and shows the message in the charts that are still without data.
  virtual void loadFailed(const QString& message);

  /// A chart that follows the theme and the selection, and calls chartClicked. The caller places it.
  ChartWidget* makeChart(const QString& name);
  /// The same, placed at the end of `column`.
  ChartWidget* addChart(const QString& name);
  /// The view's layout, which begins with the row of controls.
  QVBoxLayout& column() const { return *column_; }
  /// Adds to the row of controls, from the left, after a label if there is one.
  void addControl(QWidget* control, const QString& label = {}, int stretch = 0);
  QComboBox* addChoice(const QString& name, const QString& label, const QStringList& items = {});

  /// Calls `read(const RunReader&)` on another thread, so it must own all that it uses and never touch
  /// `this`, and then `show(result)` on this one. On each lane, results come in order and a load that has not
  /// begun gives way to a newer one. Results for an earlier run are dropped.
  template <typename Read, typename Show>
  void load(Read read, Show show, int lane = 0) {
    submit(lane, [read = std::move(read), show = std::move(show)](const RunReader& run) mutable {
      auto result = std::make_shared<std::decay_t<decltype(read(run))>>(read(run));
      return std::function<void()>([show, result]() mutable { show(std::move(*result)); });
    });
  }
  /// Drops the results of a lane's loads so far.
  void dropLoads(int lane = 0);

  void showEvent(QShowEvent* event) override;
  /// Escape clears the selection.
  void keyPressEvent(QKeyEvent* event) override;

private:
  void submit(int lane, std::function<std::function<void()>(const RunReader&)> work);
  void note(const RunChanges& changes);
  void schedule();
  void catchUp();

  RunContext& context_;
  QVBoxLayout* column_;
  QHBoxLayout* controls_;
  std::vector<ChartWidget*> charts_;
  ChartPtr placeholder_;
  std::optional<RunChanges> pending_ = RunChanges::all();
  std::optional<Pick> pendingPick_;
  bool scheduled_ = false, fresh_ = true, readsNewData_ = false;
  std::map<int, BackgroundQueue> lanes_;
};

}  // namespace weft

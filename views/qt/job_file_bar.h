#pragma once
#include <QWidget>
#include <functional>

class QAction;
class QLabel;

namespace weft {

class JobDocument;

/// A document's file: its name, undo and saving, and what to do when another program has changed it.
class JobFileBar : public QWidget {
  Q_OBJECT
public:
  explicit JobFileBar(JobDocument& document);

  /// Calls `then` once unsaved edits are saved or given up, which may be at once or never.
  void settleEdits(const std::function<void()>& then);

  QAction *const undoAction, *const redoAction, *const saveAction, *const saveAsAction;

signals:
  /// Saving needs a choice that the bar offers.
  void needsAttention();
  void problem(const QString& message);
  void saved(const QString& message);

private:
  bool attempt(const std::function<bool()>& saving);
  void askForName();
  void showDocument();

  JobDocument& document_;
  QLabel* name_;
  QWidget* conflict_;
};

}  // namespace weft

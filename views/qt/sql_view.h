#pragma once
#include <stop_token>

#include "views/qt/run_view.h"

class QLabel;
class QPlainTextEdit;
class QPushButton;
class QTreeWidget;

namespace weft {

class TableWidget;

/// A console for queries that only read the run, as `weft query` runs them. A query can be cancelled.
class SqlView : public RunView {
  Q_OBJECT
public:
  explicit SqlView(RunContext& context);
  /// Cancels the query under way.
  ~SqlView() override;

private:
  struct Answer;

  void refresh(const RunChanges& changes) override;
  void clear() override;
  void loadFailed(const QString& message) override;
  void keyPressEvent(QKeyEvent* event) override;
  void layOut();
  void run();
  void showAnswer(Answer answer);
  void setStatus(const QString& text, bool running, bool problem = false);
  void revealRow(const QModelIndex& index);

  QPushButton *run_, *cancel_;
  QComboBox* examples_;
  QLabel* status_;
  QTreeWidget* schema_;
  QPlainTextEdit* editor_;
  TableWidget* results_;
  std::stop_source stop_;
};

}  // namespace weft

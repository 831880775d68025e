#pragma once
#include <string>

#include "views/qt/run_view.h"

class QLabel;
class QLineEdit;
class QPlainTextEdit;

namespace weft {

struct LogRow;

/// The latest lines of the workers and the launcher that pass the filters, which search the whole log.
class LogView : public RunView {
  Q_OBJECT
public:
  explicit LogView(RunContext& context);

private:
  void refresh(const RunChanges& changes) override;
  void clear() override;
  std::string condition() const;
  void fetchAll();
  void fetchNew();
  void append(const std::vector<LogRow>& rows);

  QComboBox *source_, *level_;
  QLineEdit* filter_;
  QLabel* count_;
  QPlainTextEdit* text_;
  std::string condition_;    ///< That of the lines on show.
  std::int64_t lastId_ = 0;  ///< Of those lines; 0 if the next to come replace them.
};

}  // namespace weft

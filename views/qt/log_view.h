#pragma once
#include <QWidget>
#include <deque>
#include <vector>

#include "storage/run/run_types.h"
#include "views/scene/theme.h"

class QLineEdit;
class QPlainTextEdit;

namespace weft {

/// The latest lines of all ranks and the launcher, with a filter.
class LogView : public QWidget {
public:
  LogView();

  void clear();
  void append(const std::vector<LogRow>& rows);
  void setTheme(Theme theme);

private:
  struct Line {
    QString text;
    Ink ink;
  };

  void showFrom(std::size_t first);
  void showAgain();

  QLineEdit* filter_;
  QPlainTextEdit* text_;
  std::deque<Line> lines_;
  Theme theme_ = Theme::Light;
};

}  // namespace weft

#pragma once
#include <QPlainTextEdit>

#include "views/scene/theme.h"

namespace weft {

class JobDocument;
class TomlHighlighter;

/// A document's TOML, with line numbers and its problems marked. Only the characters that are typed change:
/// a byte order mark and each line's own ending stay.
class JobTextEditor : public QPlainTextEdit {
  Q_OBJECT
public:
  explicit JobTextEditor(JobDocument& document);

  void setTheme(Theme theme);
  /// From 1.
  void goToLine(int line);

protected:
  void resizeEvent(QResizeEvent* event) override;
  bool viewportEvent(QEvent* event) override;
  bool eventFilter(QObject* watched, QEvent* event) override;

private:
  QString shownText() const;
  void writeDocument();
  void showDocument();
  void markLines();
  void placeGutter();
  void paintGutter();
  QString problemsAt(int line) const;

  JobDocument& job_;
  QWidget* gutter_;
  TomlHighlighter* highlighter_;
  Theme theme_ = Theme::Light;
  bool updating_ = false;
  qsizetype typedTo_ = -1;  ///< Where the last keystroke left off.
};

}  // namespace weft

#pragma once
#include <QRegularExpression>
#include <QSyntaxHighlighter>

#include "views/scene/theme.h"

namespace weft {

/// Colours tables, strings, numbers and comments, a line at a time.
class TomlHighlighter : public QSyntaxHighlighter {
public:
  explicit TomlHighlighter(QTextDocument* document);
  void setTheme(Theme theme);

protected:
  void highlightBlock(const QString& line) override;

private:
  QRegularExpression tokens_;
  Theme theme_ = Theme::Light;
};

}  // namespace weft

#include "views/qt/toml_highlighter.h"

#include <array>

#include "views/qt/scene_painter.h"

namespace weft {

TomlHighlighter::TomlHighlighter(QTextDocument* document)
    : QSyntaxHighlighter(document),
      tokens_(R"re((^\s*\[\s*[A-Za-z"'][^\]#,]*\])|(#.*)|("(?:\\.|[^"\\])*+"?|'[^']*'?)|)re"
              R"re(((?<![\w.-])(?:[+-]?\d[\w.+-]*+|true\b|false\b)))re") {}

void TomlHighlighter::setTheme(Theme theme) {
  theme_ = theme;
  rehighlight();
}

void TomlHighlighter::highlightBlock(const QString& line) {
  constexpr std::array kInkOfGroup{Ink::Text, Ink::Muted, Ink::Good, Ink::Accent};
  for (const QRegularExpressionMatch& token : tokens_.globalMatch(line)) {
    const int group = token.lastCapturedIndex();
    QTextCharFormat format;
    format.setForeground(qtColorOf(kInkOfGroup.at(group - 1), theme_));
    if (group == 1) format.setFontWeight(QFont::Bold);
    setFormat(static_cast<int>(token.capturedStart()), static_cast<int>(token.capturedLength()), format);
  }
}

}  // namespace weft

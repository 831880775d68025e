#include "views/qt/job_text_editor.h"

#include <QFontDatabase>
#include <QHelpEvent>
#include <QPainter>
#include <QScopedValueRollback>
#include <QTextBlock>
#include <QToolTip>
#include <algorithm>

#include "views/qt/job_document.h"
#include "views/qt/scene_painter.h"
#include "views/qt/toml_highlighter.h"
#include "views/qt/widgets.h"

namespace weft {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr int kGutterPadding = 8;

std::string_view markOf(std::string_view text) {
  return text.starts_with(kByteOrderMark) ? kByteOrderMark : "";
}

QString decoded(std::string_view text) {
  text.remove_prefix(markOf(text).size());
  return QString::fromUtf8(QByteArrayView(text));
}

/// With a plain line break for CRLF, and for each character that Qt's text documents break lines at.
QString withPlainBreaks(QString text) {
  text.replace("\r\n", "\n");
  for (QChar& each : text)
    if (QStringView(u"\r\u2028\u2029\uFDD0\uFDD1").contains(each)) each = '\n';
  return text;
}

/// Where position `shown` of withPlainBreaks(text) is in `text`.
qsizetype positionIn(const QString& text, qsizetype shown) {
  qsizetype at = 0;
  for (; shown > 0; --shown) at += QStringView(text).sliced(at).startsWith(u"\r\n") ? 2 : 1;
  return at;
}

struct Splice {
  qsizetype at = 0, removed = 0;
  QString added;
};

Splice spliceBetween(const QString& before, const QString& after) {
  const qsizetype head =
      std::mismatch(before.begin(), before.end(), after.begin(), after.end()).first - before.begin();
  const qsizetype tail =
      std::mismatch(before.rbegin(), before.rend() - head, after.rbegin(), after.rend() - head).first -
      before.rbegin();
  return {head, before.size() - head - tail, after.mid(head, after.size() - head - tail)};
}

}  // namespace

JobTextEditor::JobTextEditor(JobDocument& document)
    : job_(document), gutter_(new QWidget(this)), highlighter_(new TomlHighlighter(this->document())) {
  setObjectName("jobText");
  setAccessibleName(tr("The job's TOML"));
  setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
  setUndoRedoEnabled(false);
  setReadOnly(true);
  setCenterOnScroll(true);
  job_.takeUndoKeysOf(*this);
  gutter_->installEventFilter(this);
  connect(this, &QPlainTextEdit::textChanged, this, &JobTextEditor::writeDocument);
  connect(this, &QPlainTextEdit::blockCountChanged, this, &JobTextEditor::placeGutter);
  connect(this, &QPlainTextEdit::updateRequest, gutter_, qOverload<>(&QWidget::update));
  connect(this, &QPlainTextEdit::cursorPositionChanged, this, &JobTextEditor::markLines);
  connect(&job_, &JobDocument::opened, this, [this] { moveCursor(QTextCursor::Start); });
  connect(&job_, &JobDocument::changed, this, &JobTextEditor::showDocument);
}

void JobTextEditor::setTheme(Theme theme) {
  theme_ = theme;
  highlighter_->setTheme(theme);
  markLines();
}

void JobTextEditor::goToLine(int line) {
  setTextCursor(QTextCursor(document()->findBlockByNumber(std::clamp(line, 1, blockCount()) - 1)));
  setFocus();
}

QString JobTextEditor::shownText() const { return withPlainBreaks(document()->toRawText()); }

void JobTextEditor::writeDocument() {
  if (updating_ || !job_.isOpen()) return;
  const std::string old = job_.source().text;
  QString text = decoded(old);
  Splice splice = spliceBetween(withPlainBreaks(text), shownText());
  if (splice.removed == 0 && splice.added.isEmpty()) return;

  // A step of undo is a run of keystrokes at one place, within a line.
  const bool keystroke = splice.added.size() <= 1 && splice.added != "\n";
  const bool adjoins = splice.at <= typedTo_ + 1 && typedTo_ <= splice.at + splice.removed + 1;
  if (!keystroke || !adjoins) job_.endGroup();
  typedTo_ = splice.at + splice.added.size();

  const qsizetype begin = positionIn(text, splice.at), end = positionIn(text, splice.at + splice.removed);
  if (const qsizetype first = text.indexOf('\n'); first > 0 && text[first - 1] == '\r')
    splice.added.replace("\n", "\r\n");
  text.replace(begin, end - begin, splice.added);
  job_.edit(
      tr("Typing"), [&](const std::string&) { return std::string(markOf(old)) + text.toStdString(); },
      "text");
}

void JobTextEditor::showDocument() {
  const QScopedValueRollback updating(updating_, true);
  const Splice splice = spliceBetween(shownText(), withPlainBreaks(decoded(job_.source().text)));
  if (splice.removed > 0 || !splice.added.isEmpty()) {
    QTextCursor cursor(document());
    cursor.setPosition(static_cast<int>(splice.at));
    cursor.setPosition(static_cast<int>(splice.at + splice.removed), QTextCursor::KeepAnchor);
    cursor.insertText(splice.added);
    // Shows what the form or an undo has changed.
    setTextCursor(cursor);
  }
  setReadOnly(false);
  markLines();
}

void JobTextEditor::markLines() {
  QList<QTextEdit::ExtraSelection> marks;
  const auto tint = [&](const QTextCursor& line, Ink ink, float opacity) {
    QColor color = qtColorOf(ink, theme_);
    color.setAlphaF(opacity);
    QTextEdit::ExtraSelection mark{line, {}};
    mark.cursor.clearSelection();
    mark.format.setBackground(color);
    mark.format.setProperty(QTextFormat::FullWidthSelection, true);
    marks << mark;
  };
  tint(textCursor(), Ink::Accent, 0.08F);
  for (const JobProblem& problem : job_.problems()) {
    if (problem.line < 1) continue;
    QTextEdit::ExtraSelection wave{
        QTextCursor(document()->findBlockByNumber(std::min(problem.line, blockCount()) - 1)), {}};
    tint(wave.cursor, Ink::Bad, 0.12F);
    wave.cursor.movePosition(QTextCursor::EndOfBlock, QTextCursor::KeepAnchor);
    wave.format.setUnderlineStyle(QTextCharFormat::WaveUnderline);
    wave.format.setUnderlineColor(qtColorOf(Ink::Bad, theme_));
    marks << wave;
  }
  setExtraSelections(marks);
  gutter_->update();
}

QString JobTextEditor::problemsAt(int line) const {
  QStringList messages;
  for (const JobProblem& problem : job_.problems())
    if (problem.line == line) messages << richText(problem.message);
  return messages.join("<br>");
}

void JobTextEditor::resizeEvent(QResizeEvent* event) {
  QPlainTextEdit::resizeEvent(event);
  placeGutter();
}

bool JobTextEditor::viewportEvent(QEvent* event) {
  if (event->type() != QEvent::ToolTip) return QPlainTextEdit::viewportEvent(event);
  const auto* help = static_cast<QHelpEvent*>(event);
  const QString problems = problemsAt(cursorForPosition(help->pos()).blockNumber() + 1);
  QToolTip::showText(help->globalPos(), problems.isEmpty() ? QString() : "<qt>" + problems, this);
  return true;
}

bool JobTextEditor::eventFilter(QObject* watched, QEvent* event) {
  if (watched != gutter_ || event->type() != QEvent::Paint)
    return QPlainTextEdit::eventFilter(watched, event);
  paintGutter();
  return true;
}

void JobTextEditor::placeGutter() {
  const int width =
      fontMetrics().horizontalAdvance(QString::number(std::max(blockCount(), 99))) + 2 * kGutterPadding;
  if (viewportMargins().left() != width) setViewportMargins(width, 0, 0, 0);
  gutter_->setGeometry(contentsRect().x(), contentsRect().y(), width, contentsRect().height());
}

void JobTextEditor::paintGutter() {
  QPainter painter(gutter_);
  painter.setFont(font());
  painter.fillRect(gutter_->rect(), qtColorOf(Ink::Panel, theme_));
  for (QTextBlock block = firstVisibleBlock(); block.isValid(); block = block.next()) {
    const auto top = static_cast<int>(blockBoundingGeometry(block).translated(contentOffset()).top());
    if (top > gutter_->height()) break;
    const QRect row(0, top, gutter_->width(), fontMetrics().height());
    const bool wrong = !problemsAt(block.blockNumber() + 1).isEmpty();
    if (wrong) painter.fillRect(row, qtColorOf(Ink::Bad, theme_));
    painter.setPen(qtColorOf(wrong ? Ink::Background : Ink::Muted, theme_));
    painter.drawText(row.adjusted(0, 0, -kGutterPadding, 0), Qt::AlignRight,
                     QString::number(block.blockNumber() + 1));
  }
}

}  // namespace weft

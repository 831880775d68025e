#include "views/qt/log_view.h"

#include <QDateTime>
#include <QFontDatabase>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QScrollBar>
#include <QVBoxLayout>

#include "views/qt/scene_painter.h"
#include "views/qt/widgets.h"
#include "views/scene/figures.h"

namespace weft {
namespace {

constexpr int kMostLines = 5000;
constexpr std::size_t kLongestLine = 4000;

}  // namespace

LogView::LogView() : filter_(new QLineEdit), text_(new QPlainTextEdit) {
  filter_->setObjectName("logFilter");
  filter_->setPlaceholderText(tr("Filter, such as “rank 1” or “error”"));
  filter_->setClearButtonEnabled(true);
  text_->setObjectName("log");
  text_->setReadOnly(true);
  text_->setMaximumBlockCount(kMostLines);
  text_->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
  text_->setPlaceholderText(tr("What the workers write appears here."));
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins(6, 6, 6, 0);
  column->addWidget(filter_);
  column->addWidget(text_);
  connect(filter_, &QLineEdit::textChanged, this, &LogView::showAgain);
}

void LogView::clear() {
  lines_.clear();
  text_->clear();
}

void LogView::append(const std::vector<LogRow>& rows) {
  if (rows.empty()) return;
  for (const LogRow& row : rows) {
    const bool routine = row.level == "info";
    lines_.push_back(
        {QString("%1 %2  %3%4")
             .arg(QDateTime::fromMSecsSinceEpoch(row.timeNs / 1'000'000).toString("HH:mm:ss"),
                  qtText(sourceOf(row)).leftJustified(8), routine ? "" : qtText(row.level + ": "),
                  qtText(row.message.substr(0, kLongestLine))),
         routine ? Ink::Text : Ink::Bad});
  }
  showFrom(lines_.size() - rows.size());
  while (lines_.size() > kMostLines) lines_.pop_front();
}

void LogView::setTheme(Theme theme) {
  theme_ = theme;
  showAgain();
}

void LogView::showFrom(std::size_t first) {
  QScrollBar* bar = text_->verticalScrollBar();
  const bool atEnd = bar->value() == bar->maximum();
  QTextCursor cursor(text_->document());
  cursor.movePosition(QTextCursor::End);
  cursor.beginEditBlock();
  for (std::size_t i = first; i < lines_.size(); ++i) {
    if (!lines_[i].text.contains(filter_->text(), Qt::CaseInsensitive)) continue;
    QTextCharFormat format;
    format.setForeground(qtColorOf(lines_[i].ink, theme_));
    if (!cursor.atStart()) cursor.insertBlock();
    cursor.insertText(lines_[i].text, format);
  }
  cursor.endEditBlock();
  if (atEnd) bar->setValue(bar->maximum());
}

void LogView::showAgain() {
  text_->clear();
  showFrom(0);
}

}  // namespace weft

#include "views/qt/log_view.h"

#include <fmt/format.h>

#include <QBoxLayout>
#include <QComboBox>
#include <QDateTime>
#include <QFontDatabase>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QScrollBar>
#include <algorithm>
#include <array>

#include "views/qt/scene_painter.h"
#include "views/qt/widgets.h"
#include "views/scene/figures.h"

namespace weft {
namespace {

constexpr int kMostLines = 5000, kLongestLine = 4000;
enum Source : std::uint8_t { kSelected, kEveryone, kLauncher };

/// The latest that meet `condition`, oldest first.
std::vector<LogRow> linesOf(const RunReader& run, const std::string& condition, std::int64_t afterId) {
  const SqlResult found = run.query(fmt::format(
      "SELECT id, CAST(time_ns AS INTEGER), CAST(coalesce(rank, -1) AS INTEGER), coalesce(level, '') || '', "
      "substr(coalesce(message, '') || '', 1, {}) FROM logs WHERE id > {} AND {} ORDER BY id DESC LIMIT {}",
      kLongestLine, afterId, condition, kMostLines));
  std::vector<LogRow> lines;
  for (const std::vector<SqlValue>& row : found.rows)
    lines.push_back({std::get<std::int64_t>(row[0]), std::get<std::int64_t>(row[1]),
                     static_cast<int>(std::get<std::int64_t>(row[2])), std::get<std::string>(row[3]),
                     std::get<std::string>(row[4])});
  std::ranges::reverse(lines);
  return lines;
}

}  // namespace

LogView::LogView(RunContext& context)
    : RunView(context),
      source_(addChoice("logSource", tr("From"), {tr("selected ranks"), tr("everyone"), tr("the launcher")})),
      level_(addChoice("logLevel", tr("Level"), {tr("all"), tr("warnings and errors"), tr("errors")})),
      filter_(makeFilter(*this, "logFilter")),
      count_(named(plainLabel({}, "muted"), "logCount")),
      text_(named(new QPlainTextEdit, "log")) {
  source_->setToolTip(tr("With no rank selected, “selected ranks” is everyone"));
  addControl(filter_);
  addControl(count_);
  text_->setReadOnly(true);
  text_->setMaximumBlockCount(kMostLines);
  text_->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
  text_->document()->setDocumentMargin(10);
  column().addWidget(text_, 1);
  setFocusProxy(text_);
  for (QComboBox* choice : {source_, level_})
    connect(choice, &QComboBox::activated, this, &LogView::fetchAll);
  connect(filter_, &QLineEdit::textChanged, this, &LogView::fetchAll);
}

void LogView::refresh(const RunChanges& changes) {
  if (changes.theme || condition() != condition_)
    fetchAll();
  else if (changes.outline)
    fetchNew();
}

void LogView::clear() {
  text_->clear();
  text_->setPlaceholderText(tr("What the workers write appears here."));
  count_->clear();
}

std::string LogView::condition() const {
  constexpr std::array kLevels{"1", "level <> 'info'", "level = 'error'"};
  std::string sql = kLevels.at(level_->currentIndex());
  const std::vector<int>& ranks = context().selection().ranks;
  if (source_->currentIndex() == kLauncher) sql += " AND coalesce(rank, -1) < 0";
  if (source_->currentIndex() == kSelected && !ranks.empty())
    sql += fmt::format(" AND rank IN ({})", fmt::join(ranks, ","));
  // In hexadecimal, so that no text can be taken for SQL.
  if (!filter_->text().isEmpty())
    sql += fmt::format(" AND instr(lower(message), lower(CAST(x'{}' AS TEXT)))",
                       filter_->text().toUtf8().toHex().toStdString());
  return sql;
}

void LogView::fetchAll() {
  dropLoads();
  condition_ = condition();
  lastId_ = 0;
  fetchNew();
}

void LogView::fetchNew() {
  load([condition = condition_,
        afterId = lastId_](const RunReader& run) { return linesOf(run, condition, afterId); },
       [this](const std::vector<LogRow>& rows) { append(rows); });
}

void LogView::append(const std::vector<LogRow>& rows) {
  if (lastId_ == 0) text_->clear();
  QScrollBar* bar = text_->verticalScrollBar();
  const bool atEnd = bar->value() == bar->maximum();
  QTextCursor cursor(text_->document());
  cursor.movePosition(QTextCursor::End);
  cursor.beginEditBlock();
  const auto write = [&](const QString& text, Ink ink) {
    QTextCharFormat format;
    format.setForeground(qtColorOf(ink, context().theme()));
    cursor.insertText(text, format);
  };
  for (const LogRow& row : rows) {
    if (row.id <= lastId_) continue;
    lastId_ = row.id;
    if (!cursor.atStart()) cursor.insertBlock();
    write(QDateTime::fromMSecsSinceEpoch(row.timeNs / 1'000'000).toString("HH:mm:ss ") +
              qtText(sourceOf(row)).leftJustified(10),
          Ink::Muted);
    const bool routine = row.level == "info";
    write(qtText(routine ? row.message : row.level + ": " + row.message).replace('\n', QChar::LineSeparator),
          routine ? Ink::Text : Ink::Bad);
  }
  cursor.endEditBlock();
  if (atEnd) bar->setValue(bar->maximum());
  const int lines = lastId_ == 0 ? 0 : text_->blockCount();
  count_->setText(lines == kMostLines ? tr("the latest %1 lines").arg(lines)
                  : lines == 1        ? tr("1 line")
                                      : tr("%1 lines").arg(lines));
  text_->setPlaceholderText(condition_ == "1"
                                ? tr("Nothing has been logged in this run.")
                                : tr("No line passes. Widen the filters, or clear the selection."));
}

}  // namespace weft

#include "views/qt/sql_view.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QFontDatabase>
#include <QKeyEvent>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QShortcut>
#include <QTreeWidget>
#include <array>

#include "profiler/analysis/units.h"
#include "views/qt/splitter.h"
#include "views/qt/table_widget.h"
#include "views/qt/widgets.h"

namespace weft {
namespace {

enum Lane : std::uint8_t { kQuery, kSchema };
constexpr std::size_t kMostRows = 10000, kMostBytes = 64 << 20;

struct Example {
  const char *title, *sql;
};
constexpr std::array<Example, 5> kExamples{{
    {"The slowest steps",
     "SELECT step, dur_ns / 1e6 AS ms, tokens, loss\nFROM steps ORDER BY dur_ns DESC LIMIT 20"},
    {"Idle time by cause",
     "SELECT name AS cause, sum(dur_ns) / 1e6 AS ms\nFROM step_times WHERE idle GROUP BY name ORDER BY ms "
     "DESC"},
    {"The longest spans",
     "SELECT name, rank, step, start_ns, dur_ns\nFROM spans ORDER BY dur_ns DESC LIMIT 100"},
    {"Tokens by rank and part",
     "SELECT rank, part, sum(tokens) AS tokens\nFROM loads GROUP BY rank, part ORDER BY part, tokens DESC"},
    {"Bytes by kind", "SELECT kind, sum(bytes) AS bytes\nFROM transfers GROUP BY kind ORDER BY bytes DESC"},
}};

std::size_t bytesIn(const std::vector<SqlValue>& row) {
  std::size_t bytes = row.size() * sizeof(SqlValue);
  for (const SqlValue& value : row) {
    if (const auto* text = std::get_if<std::string>(&value)) bytes += text->size();
    if (const auto* blob = std::get_if<SqlBlob>(&value)) bytes += blob->bytes.size();
  }
  return bytes;
}

}  // namespace

struct SqlView::Answer {
  SqlResult result;
  QString problem;
  qint64 ns = 0;
};

SqlView::SqlView(RunContext& context)
    : RunView(context),
      run_(named(new QPushButton(tr("Run")), "sqlRun")),
      cancel_(named(new QPushButton(tr("Cancel")), "sqlCancel")),
      examples_(named(new QComboBox, "sqlExamples")),
      status_(named(plainLabel({}, "muted"), "sqlStatus")),
      schema_(named(new QTreeWidget, "sqlSchema")),
      editor_(named(new QPlainTextEdit(kExamples.front().sql), "sqlEditor")),
      results_(named(new TableWidget, "sqlResults")) {
  run_->setProperty("role", "primary");
  run_->setToolTip(tr("Run the query, or its selected part (Ctrl+Return)"));
  cancel_->setToolTip(tr("Stop the query (Esc)"));
  examples_->setPlaceholderText(tr("Examples"));
  for (const Example& example : kExamples) examples_->addItem(tr(example.title), example.sql);
  examples_->setCurrentIndex(-1);
  editor_->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
  editor_->setTabChangesFocus(true);
  editor_->document()->setDocumentMargin(10);
  schema_->setHeaderLabel(tr("Views and columns"));
  schema_->setToolTip(tr("Double-click a name to put it into the query"));
  schema_->setExpandsOnDoubleClick(false);
  status_->setWordWrap(true);
  status_->setTextInteractionFlags(Qt::TextSelectableByMouse);
  status_->setContentsMargins(10, 4, 10, 4);
  results_->setEmptyText(tr("Press Ctrl+Return to run the query. It can only read the run file."));
  layOut();
  setStatus({}, false);

  connect(run_, &QPushButton::clicked, this, &SqlView::run);
  for (const Qt::Key key : {Qt::Key_Return, Qt::Key_Enter})
    new QShortcut(Qt::CTRL | key, this, this, &SqlView::run, Qt::WidgetWithChildrenShortcut);
  connect(cancel_, &QPushButton::clicked, this, [this] { stop_.request_stop(); });
  connect(&context, &RunContext::changed, this, [this](const RunChanges& changes) {
    if (changes.run) stop_.request_stop();
  });
  connect(examples_, &QComboBox::activated, this, [this] {
    // By way of the cursor, so that Undo brings back what was there.
    editor_->selectAll();
    editor_->insertPlainText(examples_->currentData().toString());
    examples_->setCurrentIndex(-1);
    run();
  });
  connect(schema_, &QTreeWidget::itemDoubleClicked, this, [this](const QTreeWidgetItem* item) {
    editor_->insertPlainText(item->text(0));
    editor_->setFocus();
  });
  connect(results_, &TableWidget::doubleClicked, this, &SqlView::revealRow);
}

SqlView::~SqlView() { stop_.request_stop(); }

void SqlView::layOut() {
  QLineEdit* filter = makeFilter(*this, "sqlFilter");
  connect(filter, &QLineEdit::textChanged, results_, &TableWidget::setFilter);
  for (QWidget* control : std::initializer_list<QWidget*>{run_, cancel_, examples_, filter})
    addControl(control);
  auto* answer = new QWidget;
  auto* stack = new QVBoxLayout(answer);
  stack->setContentsMargins(0, 0, 0, 0);
  stack->setSpacing(0);
  stack->addWidget(status_);
  stack->addWidget(results_, 1);
  QSplitter* console = splitterOf(Qt::Vertical, {{editor_, 2}, {answer, 7}});
  column().addWidget(splitterOf(Qt::Horizontal, {{console, 5}, {schema_, 1}}), 1);
  setFocusProxy(editor_);
}

void SqlView::refresh(const RunChanges& changes) {
  if (!changes.run) return;
  setStatus({}, false);
  load(
      [](const RunReader& run) {
        std::vector<std::pair<QString, QStringList>> views;
        for (const auto& row :
             run.query("SELECT name || '' FROM sqlite_master WHERE type = 'view' AND name NOTNULL ORDER BY 1")
                 .rows) {
          const QString name = QString::fromStdString(std::get<std::string>(row.front()));
          QStringList columns;
          const QString quoted = '"' + QString(name).replace('"', "\"\"") + '"';
          for (const std::string& column :
               run.query("SELECT * FROM " + quoted.toStdString() + " LIMIT 0").columns)
            columns << qtText(column);
          views.emplace_back(name, columns);
        }
        return views;
      },
      [this](const std::vector<std::pair<QString, QStringList>>& views) {
        for (const auto& [name, columns] : views) {
          auto* view = new QTreeWidgetItem(schema_, {name});
          for (const QString& column : columns) new QTreeWidgetItem(view, {column});
        }
      },
      kSchema);
}

void SqlView::clear() {
  schema_->clear();
  results_->setTable({});
  setStatus({}, false);
}

void SqlView::loadFailed(const QString& message) { setStatus(message, false, true); }

void SqlView::keyPressEvent(QKeyEvent* event) {
  if (event->key() == Qt::Key_Escape && cancel_->isEnabled())
    stop_.request_stop();
  else
    RunView::keyPressEvent(event);
}

void SqlView::run() {
  if (!context().outline()) return;
  std::exchange(stop_, {}).request_stop();
  dropLoads(kQuery);
  const QTextCursor cursor = editor_->textCursor();
  const QString text = cursor.hasSelection() ? cursor.selectedText().replace(QChar::ParagraphSeparator, '\n')
                                             : editor_->toPlainText();
  editor_->setFocus();
  setStatus(tr("Running…"), true);
  load(
      [sql = text.toStdString(), stop = stop_.get_token()](const RunReader& reader) {
        QElapsedTimer clock;
        clock.start();
        Answer answer;
        std::vector<std::vector<SqlValue>> rows;
        std::size_t bytes = 0;
        const auto keep = [&](const std::vector<std::string>& /*columns*/, const std::vector<SqlValue>& row) {
          bytes += bytesIn(row);
          if (rows.size() == kMostRows || bytes > kMostBytes) return false;
          rows.push_back(row);
          return true;
        };
        try {
          answer.result = reader.streamQuery(sql, keep, stop);
          answer.result.rows = std::move(rows);
        } catch (const std::invalid_argument& error) {
          answer.problem = qtText(error.what());
        }
        answer.ns = clock.nsecsElapsed();
        return answer;
      },
      [this](Answer answer) { showAnswer(std::move(answer)); }, kQuery);
}

void SqlView::showAnswer(Answer answer) {
  Table table{.rows = std::move(answer.result.rows)};
  for (const std::string& column : answer.result.columns) table.columns.push_back({qtText(column)});
  const QString rows = table.rows.size() == 1 ? tr("1 row") : tr("%1 rows").arg(table.rows.size());
  const QString time = qtText(durationText(static_cast<double>(answer.ns)));
  results_->setEmptyText({});
  results_->setTable({});
  results_->setTable(std::move(table));
  if (!answer.problem.isEmpty())
    setStatus(answer.problem, false, true);
  else if (answer.result.cancelled)
    setStatus(tr("Cancelled after %1, with %2 so far.").arg(time, rows), false);
  else if (answer.result.truncated)
    setStatus(tr("Only the first %1, in %2. `weft query` prints them all.").arg(rows, time), false);
  else
    setStatus(tr("%1 in %2.").arg(rows, time), false);
}

void SqlView::setStatus(const QString& text, bool running, bool problem) {
  status_->setText(text);
  status_->setVisible(!text.isEmpty());
  setStyleProperty(*status_, "role", problem ? "problem" : "muted");
  run_->setEnabled(context().outline() != nullptr);
  cancel_->setEnabled(running);
}

/// Goes by the columns that have the names of the run's views.
void SqlView::revealRow(const QModelIndex& index) {
  const auto number = [&](const char* name) -> std::optional<std::int64_t> {
    const std::vector<TableColumn>& columns = results_->table().columns;
    const auto found = std::ranges::find(columns, QString(name), &TableColumn::title);
    if (found == columns.end()) return std::nullopt;
    const auto* value = std::get_if<std::int64_t>(&results_->rowAt(index).at(found - columns.begin()));
    constexpr std::int64_t kLargest = std::numeric_limits<std::int64_t>::max() / 2;
    return value != nullptr && *value >= 0 && *value < kLargest ? std::optional(*value) : std::nullopt;
  };
  Selection selection;
  if (const auto step = number("step")) selection.steps = StepRange{*step, *step};
  if (const auto rank = number("rank")) selection.ranks = {static_cast<int>(*rank)};
  if (const auto start = number("start_ns"), length = number("dur_ns"); start && length)
    selection.time = TimeRange{*start, *start + std::max<std::int64_t>(*length, 1)};
  if (!selection.empty()) context().reveal({selection, "timeline"});
}

}  // namespace weft

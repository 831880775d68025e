#include <fmt/core.h>

#include <QAbstractItemModelTester>
#include <QClipboard>
#include <QComboBox>
#include <QHeaderView>
#include <QJsonObject>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QSignalSpy>
#include <QTextBlock>
#include <QTextBrowser>
#include <QTreeWidget>

#include "profiler/analysis/summary.h"
#include "profiler/analysis/units.h"
#include "tests/support/tiny_job.h"
#include "tests/synthetic/synthetic_run.h"
#include "tests/views/hostile_run.h"
#include "tests/views/qt/window_driver.h"
#include "tests/views/traced_run.h"
#include "views/qt/run_view.h"
#include "views/qt/table_widget.h"

using namespace weft;

namespace {

double number(const std::string& run, const std::string& sql) { return queryNumbers(run, sql).at(0); }

std::string cell(const QTableView* table, int row, const QString& title) {
  for (int column = 0; column < table->model()->columnCount(); ++column)
    if (table->model()->headerData(column, Qt::Horizontal) == title)
      return table->model()->index(row, column).data().toString().toStdString();
  return "no such column";
}

void clickRow(QTableView* table, int row, Qt::KeyboardModifiers modifiers = {}) {
  QTest::mouseClick(table->viewport(), Qt::LeftButton, modifiers,
                    table->visualRect(table->model()->index(row, 0)).center());
}

void doubleClickRow(QTableView* table, int row) {
  clickRow(table, row);
  QTest::mouseDClick(table->viewport(), Qt::LeftButton, {},
                     table->visualRect(table->model()->index(row, 0)).center());
}

void clickHeading(QTableView* table, int column) {
  QHeaderView* header = table->horizontalHeader();
  QTest::mouseClick(header->viewport(), Qt::LeftButton, {},
                    {header->sectionViewportPosition(column) + header->sectionSize(column) / 2, 8});
}

void clickText(QTextBrowser* browser, const QString& text) {
  QTextCursor cursor = browser->document()->find(text);
  if (cursor.isNull()) throw std::runtime_error("There is no link " + text.toStdString());
  cursor.setPosition(cursor.selectionStart() + 2);
  QTest::mouseClick(browser->viewport(), Qt::LeftButton, {}, browser->cursorRect(cursor).center());
}

QPoint placeOf(const WindowDriver& app, const QString& chart, const std::string& tooltip) {
  return pixelAt(hitsSaying(app.view(chart).scene(), tooltip).at(0).box.center());
}

bool inSight(const WindowDriver& app, const QString& id) { return app.find<RunView>(id + "View")->inSight(); }

/// Counts what the base class asks of a view.
class CountingView final : public RunView {
public:
  using RunView::RunView;
  int refreshes = 0;
  std::vector<std::string> shown;

private:
  void refresh(const RunChanges& changes) override {
    ++refreshes;
    if (!changes.run) return;
    load(
        [](const RunReader& run) {
          QTest::qSleep(150);
          return run.path().string();
        },
        [this](const std::string& path) { shown.push_back(path); });
  }
};

}  // namespace

/// The Overview, the tables, the log and the SQL console, against `weft query`.
class RunViewsTest : public QObject {
  Q_OBJECT

  TinyJob job_;
  const std::string run_ = job_.path("slow rank.weft"), trace_ = job_.path("trace.weft");

private slots:
  void initTestCase() {
    writeSyntheticRun(run_, {.dp = 2, .slowRank = 3});
    writeTracedRun(trace_);
  }

  void aViewWorksOnlyInSightAndNeverShowsAnEarlierRun() {
    RunContext context(Renderer::Raster), other(Renderer::Raster);
    CountingView view(context);
    context.open(run_);
    other.open(trace_);
    QTRY_VERIFY(context.summary() && other.summary());
    context.select({.ranks = {1}});
    QVERIFY(view.refreshes == 0 && other.selection().empty());
    view.show();
    QVERIFY(QTest::qWaitFor([&] { return view.refreshes == 1; }));
    context.open(trace_);
    QTRY_VERIFY(context.summary() && !view.busy());
    QCOMPARE(view.shown, std::vector{trace_});
  }

  void overviewShowsTheStepsThatAreClickedOrDragged() {
    WindowDriver app({});
    app.open(run_);
    QVERIFY(inSight(app, "overview") && !inSight(app, "timeline"));
    QTRY_VERIFY(app.chartSays("steps", "Modality mix") && app.chartSays("breakdown", "17 steps"));
    const std::string tooltip = hitsSaying(app.view("steps").scene(), "Step 7\n").at(0).tooltip();
    VERIFY_CONTAINS(tooltip, durationText(number(run_, "SELECT dur_ns FROM steps WHERE step = 7")));
    VERIFY_CONTAINS(tooltip,
                    "vision: " + percentText(number(run_,
                                                    "SELECT total(cost) FILTER (WHERE part = 'vision') / "
                                                    "total(cost) FROM loads WHERE step = 7")));
    VERIFY_CONTAINS(tooltip, percentText(number(run_,
                                                "SELECT (SELECT total(dur_ns) FROM idle WHERE step = 7) / 4 "
                                                "/ dur_ns FROM steps WHERE step = 7")) +
                                 " idle");

    QWidget* steps = app.find("steps");
    QTest::mousePress(steps, Qt::LeftButton, Qt::ShiftModifier, placeOf(app, "steps", "Step 4\n"));
    QTest::mouseMove(steps, placeOf(app, "steps", "Step 9\n"));
    QTest::mouseRelease(steps, Qt::LeftButton, Qt::ShiftModifier, placeOf(app, "steps", "Step 9\n"));
    QTRY_VERIFY(app.chartSays("breakdown", "steps 4–9"));
    QCOMPARE(app.find<QLineEdit>("selectedSteps")->text(), "4–9");
    VERIFY_CONTAINS(
        app.chartText("breakdown"),
        durationText(number(run_, "SELECT avg(dur_ns) FROM steps WHERE step BETWEEN 4 AND 9")) + " a step");

    QTest::mouseClick(app.find("breakdown"), Qt::LeftButton, {}, placeOf(app, "breakdown", "\nrank 1"));
    QTest::mouseClick(app.find("breakdown"), Qt::LeftButton, Qt::ControlModifier,
                      placeOf(app, "breakdown", "\nrank 3"));
    QTRY_COMPARE(app.find<QLineEdit>("selectedRanks")->text(), "1, 3");
    QTest::keyClick(steps, Qt::Key_Escape);
    QTRY_VERIFY(app.chartSays("breakdown", "17 steps") && !app.find("clearSelection")->isVisible());

    QTest::mouseDClick(app.window.windowHandle(), Qt::LeftButton, {},
                       steps->mapTo(&app.window, placeOf(app, "steps", "Step 5\n")));
    QTRY_VERIFY(inSight(app, "timeline") && app.chartSays("timeline", "step 5"));
  }

  void aFindingLeadsToItsEvidence() {
    WindowDriver app({});
    app.open(run_);
    const std::vector<Finding> findings = app.window.context().summary()->findings;
    const auto slow = std::ranges::find(findings, "slow_rank", &Finding::kind);
    QVERIFY(slow != findings.end());
    auto* browser = app.find<QTextBrowser>("findings");
    QTRY_VERIFY(browser->toPlainText().contains(QString::fromStdString(slow->title)));
    clickText(browser, "See Ranks");
    auto* ranks = app.find<QTableView>("ranks");
    QTRY_VERIFY(inSight(app, "ranks") && ranks->selectionModel()->isRowSelected(3));
    QCOMPARE(app.window.context().selection().ranks, std::vector{3});

    app.show("overview");
    clickText(browser, "Show step");
    QTRY_VERIFY(inSight(app, "timeline") && app.chartSays("timeline", fmt::format("step {}", slow->step)));
  }

  void stepsAndRanksCanBeTyped() {
    WindowDriver app({});
    app.open(run_);
    const Selection& selection = app.window.context().selection();
    app.type("selectedSteps", "15 - 99\r");
    app.type("selectedRanks", "3, 0-1\r");
    const Selection typed{StepRange{15, 19}, {0, 1, 3}};
    QVERIFY(selection == typed);
    for (const QString bad : {"x", "9-3", "70", "1,", "-1", "99999999999999999999"})
      for (const QString field : {"selectedSteps", "selectedRanks"}) {
        app.type(field, bad + "\r");
        QVERIFY2(selection == typed && app.find(field)->property("invalid").toBool(), qPrintable(bad));
      }
    app.click("clearSelection");
    QVERIFY(selection.empty() && !app.find("selectedRanks")->property("invalid").toBool());
  }

  void kernelsSortFilterAndCopy() {
    WindowDriver app({});
    app.open(trace_);
    QTRY_VERIFY(app.chartSays("longestKernels", "gemm\n" + durationText(8000)));
    app.show("kernels");
    auto* table = app.find<QTableView>("kernels");
    const QAbstractItemModelTester tester(table->model());
    QTRY_COMPARE(table->model()->rowCount(), 4);
    clickHeading(table, 0);
    QCOMPARE(cell(table, 0, "Kernel"), "adam");
    clickHeading(table, 0);
    QCOMPARE(cell(table, 0, "Kernel"), "softmax");
    QCOMPARE(cell(table, 0, "Total"),
             durationText(number(trace_, "SELECT sum(dur_ns) FROM spans WHERE name = 'softmax'")));
    QCOMPARE(cell(table, 0, "Share"), percentText(0.25));

    QVERIFY(QTest::qWaitForWindowActive(&app.window));
    QTest::keyClick(table, Qt::Key_F, Qt::ControlModifier);
    QTest::keyClicks(QApplication::focusWidget(), "NCCL");
    QCOMPARE(table->model()->rowCount(), 1);
    QTest::keyClick(table, Qt::Key_C, Qt::ControlModifier);
    VERIFY_CONTAINS(QGuiApplication::clipboard()->text(),
                    "Longest (ns)\nncclDevKernel_AllReduce\tcommunication\t2\t8000\t0.25\t");

    app.type("selectedRanks", "900\r");
    QTRY_COMPARE(cell(table, 0, "Calls"), "1");
    QSignalSpy reveals(&app.window.context(), &RunContext::revealRequested);
    doubleClickRow(table, 0);
    QCOMPARE(std::any_cast<std::string>(reveals.at(0).at(0).value<Pick>().item), "ncclDevKernel_AllReduce");
    QVERIFY(inSight(app, "timeline"));
  }

  void collectivesFollowTheSelection() {
    WindowDriver app({});
    app.open(run_);
    app.show("collectives");
    auto* table = app.find<QTableView>("collectives");
    app.type("selectedSteps", "5-6\r");
    QTRY_VERIFY(app.label("collectivesScope").contains("steps 5–6"));
    const std::string from = fmt::format(" FROM collectives WHERE step IN (5, 6) AND operation = '{}'",
                                         cell(table, 0, "Operation"));
    QCOMPARE(cell(table, 0, "Calls"), fmt::format("{}", number(run_, "SELECT count(*)" + from)));
    QCOMPARE(cell(table, 0, "Waiting"), durationText(number(run_, "SELECT sum(wait_ns)" + from)));
    QCOMPARE(cell(table, 0, "Mean transfer"), durationText(number(run_, "SELECT avg(transfer_ns)" + from)));

    for (const QString first : {"Communicator", "Rank", "Last to arrive", "Step"}) {
      QTest::keyClick(app.find("collectivesGrouping"), Qt::Key_Down);
      QTRY_VERIFY(cell(table, 0, first) != "no such column");
    }
    const QString longest =
        queryRun(run_,
                 "SELECT rank || ' ' || start_ns AS place FROM collectives WHERE step IN (5, 6) "
                 "ORDER BY wait_ns + transfer_ns DESC, start_ns LIMIT 1")
            .at(0)
            .toObject()["place"]
            .toString();
    doubleClickRow(table, 0);
    const Selection& selection = app.window.context().selection();
    QCOMPARE(QString("%1 %2").arg(selection.ranks.at(0)).arg(selection.time.value().startNs), longest);
    app.click("selectedTime");
    QVERIFY(!selection.time && !selection.ranks.empty());
  }

  void ranksSortByValueAndSelect() {
    WindowDriver app({});
    app.open(run_);
    QVERIFY(QTest::qWaitForWindowActive(&app.window));
    app.show("ranks");
    auto* table = app.find<QTableView>("ranks");
    QTRY_COMPARE(table->model()->rowCount(), 4);
    clickHeading(table, 2);
    QCOMPARE(cell(table, 0, "Rank"), "3");
    QCOMPARE(cell(table, 0, "Compute"),
             durationText(number(run_, "SELECT sum(compute_ns) FROM rank_steps WHERE rank = 3")));
    clickRow(table, 0);
    clickRow(table, 3, Qt::ControlModifier);
    QCOMPARE(app.window.context().selection().ranks, (std::vector{std::stoi(cell(table, 3, "Rank")), 3}));
  }

  void aTableKeepsItsOrderAndPlaceAsItGrows() {
    TableWidget table;
    const auto rowsUpTo = [](std::int64_t count) {
      Table made{{{"name"}, {"time", TableColumn::Unit::Nanoseconds}}};
      for (std::int64_t row = 0; row < count; ++row)
        made.rows.push_back({fmt::format("=row\t{}", row), row * 90});
      return made;
    };
    table.setTable(rowsUpTo(50));
    table.show();
    clickHeading(&table, 1);
    clickRow(&table, 0);
    table.setColumnWidth(0, 77);
    table.setTable(rowsUpTo(60));
    QCOMPARE(cell(&table, 0, "time"), durationText(59 * 90));
    QCOMPARE(table.columnWidth(0), 77);
    table.copy();
    QCOMPARE(QGuiApplication::clipboard()->text(), "name\ttime (ns)\n'=row 49\t4410\n");
  }

  void theLogFiltersAllOfItsLines() {
    const std::string file = job_.path("talkative.weft");
    RunWriter writer(file, {.ranks = 3});
    writer.addLog({.rank = 2, .level = "error", .message = "It's 100% Out of memory"});
    writer.addLog({.level = "warning", .message = "two\nlines"});
    for (int line = 0; line < 6000; ++line)
      writer.addLog({.rank = line % 3, .level = "info", .message = "fine"});
    writer.commit();
    WindowDriver app({});
    app.open(file);
    app.show("log");
    const auto lines = [&](const std::string& where) {
      return QString("%1 lines").arg(number(file, "SELECT count(*) FROM logs WHERE " + where));
    };
    auto* log = app.find<QPlainTextEdit>("log");
    QTRY_COMPARE(app.label("logCount"), "the latest 5000 lines");
    app.type("selectedRanks", "2\r");
    QTRY_COMPARE(app.label("logCount"), lines("rank = 2"));
    writer.addLog({.rank = 2, .level = "info", .message = "later"});
    writer.commit();
    QTRY_VERIFY_WITH_TIMEOUT(log->toPlainText().endsWith("later"), 30000);
    QCOMPARE(app.label("logCount"), lines("rank = 2"));
    QTest::keyClicks(app.find("logSource"), "every");
    QTest::keyClicks(app.find("logLevel"), "warn");
    QTRY_COMPARE(app.label("logCount"), lines("level <> 'info'"));
    app.type("logFilter", "'s 100% out");
    QTRY_COMPARE(app.label("logCount"), "1 line");
    VERIFY_CONTAINS(log->toPlainText(), "rank 2    error: It's");
    writer.finish(RunState::Finished);
  }

  void sqlAnswersAsTheCommandLineDoes() {
    WindowDriver app({});
    app.open(run_);
    QVERIFY(QTest::qWaitForWindowActive(&app.window));
    app.show("sql");
    QTRY_VERIFY(!app.find<QTreeWidget>("sqlSchema")->findItems("spans", Qt::MatchExactly).empty());
    const std::string sql = "SELECT step, start_ns, loss, NULL, x'00ff', 'a' FROM steps WHERE step > 16";
    app.type("sqlEditor", QString::fromStdString(sql));
    QTest::keyClick(app.find("sqlEditor"), Qt::Key_Return, Qt::ControlModifier);
    QTRY_VERIFY(app.label("sqlStatus").startsWith("3 rows"));
    auto* table = app.find<QTableView>("sqlResults");
    QTest::keyClick(table, Qt::Key_C, Qt::ControlModifier);
    QCOMPARE(QGuiApplication::clipboard()->text(), runWeft({"query", run_, sql}).out);

    auto* examples = app.find<QComboBox>("sqlExamples");
    for (int index = 0; index < examples->count(); ++index) {
      examples->showPopup();
      examples->view()->setCurrentIndex(examples->model()->index(index, 0));
      QTest::keyClick(examples->view(), Qt::Key_Return);
      QTRY_VERIFY(!app.enabled("sqlCancel"));
      QCOMPARE(table->model()->rowCount(),
               queryRun(run_, examples->itemData(index).toString().toStdString()).size());
    }
    app.type("sqlEditor", "SELECT 6 AS step, 2 AS rank");
    app.click("sqlRun");
    QTRY_VERIFY(app.label("sqlStatus").startsWith("1 row"));
    doubleClickRow(table, 0);
    QTRY_VERIFY(inSight(app, "timeline") && app.chartSays("timeline", "step 6"));
  }

  void sqlOnlyReadsAndCanBeCancelled() {
    const std::string before = readFile(run_),
                      endless = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) ";
    WindowDriver app({});
    app.open(run_);
    app.show("sql");
    QTRY_VERIFY(app.enabled("sqlRun"));
    const auto ask = [&](const std::string& sql) {
      app.type("sqlEditor", QString::fromStdString(sql));
      app.click("sqlRun");
    };
    for (const auto& [sql, answer] : std::vector<std::pair<std::string, QString>>{
             {"DELETE FROM step", "can only read"},
             {"SELECT * FROM stepz", "no such table"},
             {endless + "SELECT i FROM n", "Only the first 10000 rows"},
             {endless + "SELECT zeroblob(30000000) FROM n", "Only the first 2 rows"}}) {
      ask(sql);
      QTRY_VERIFY2(app.label("sqlStatus").contains(answer), qPrintable(app.label("sqlStatus")));
    }
    for (const bool byKey : {false, true}) {
      ask(endless + "SELECT count(*) FROM n");
      QTest::qWait(100);
      QCOMPARE(app.label("sqlStatus"), "Running…");
      if (byKey)
        QTest::keyClick(app.find("sqlEditor"), Qt::Key_Escape);
      else
        app.click("sqlCancel");
      QTRY_VERIFY(app.label("sqlStatus").startsWith("Cancelled"));
    }
    QVERIFY(readFile(run_) == before);
    // Neither another run nor closing the window waits for it.
    ask(endless + "SELECT count(*) FROM n");
    app.open(trace_);
    QTRY_VERIFY(app.enabled("sqlRun") && !app.enabled("sqlCancel"));
    ask("SELECT 1");
    QTRY_VERIFY(app.label("sqlStatus").startsWith("1 row"));
    ask(endless + "SELECT count(*) FROM n");
  }

  void namesStayText() {
    writeRunNamed(job_.path("markup.weft"), kHostileName);
    WindowDriver app({});
    app.open(job_.path("markup.weft"));
    QTRY_VERIFY(app.find<QTextBrowser>("findings")->toPlainText().contains("<b id=evil>&amp;</b>"));
    app.show("log");
    QTRY_VERIFY(app.find<QPlainTextEdit>("log")->toPlainText().contains("<b id=evil>&amp;</b>"));
    app.show("sql");
    QTRY_VERIFY(app.enabled("sqlRun"));
    app.type("sqlEditor", "SELECT name FROM spans");
    app.click("sqlRun");
    const QAbstractItemModel* model = app.find<QTableView>("sqlResults")->model();
    QTRY_VERIFY(model->index(0, 0).data(Qt::ToolTipRole).toString().contains("&lt;b id=evil&gt;"));
  }
};

int main(int argc, char** argv) { return runWindowTest<RunViewsTest>(argc, argv); }
#include "run_views_test.moc"

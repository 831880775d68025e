#include <fmt/core.h>

#include <QComboBox>
#include <QLineEdit>
#include <QMessageBox>
#include <QPlainTextEdit>
#include <QSpinBox>
#include <QTextBlock>
#include <QTreeWidget>
#include <cmath>
#include <set>

#include "profiler/analysis/comparison.h"
#include "tests/support/tiny_job.h"
#include "tests/synthetic/synthetic_run.h"
#include "tests/views/hostile_run.h"
#include "tests/views/qt/window_driver.h"
#include "tests/views/traced_run.h"
#include "views/qt/job_document.h"
#include "views/scene/differences.h"
#include "views/scene/figures.h"

using namespace weft;
namespace fs = std::filesystem;

#define AWAIT(condition) QTRY_VERIFY_WITH_TIMEOUT(condition, 30000)

namespace {

const std::string kJob =
    "\xEF\xBB\xBF# Caf\xC3\xA9\xC2\xA0job\r\n"
    "train.global_batch = 64\r\n"
    "model.encoders.vision = { kind = 'vit' }\n"
    "\r\n"
    "[layout]\r\n"
    "pp = 2  # two stages\r\n"
    "\r\n"
    "[data.sources.text]\r\n"
    "path = 'text.jsonl'\r\n";

std::string replaced(std::string text, const std::string& part, const std::string& with) {
  return text.replace(text.find(part), part.size(), with);
}

double number(const fs::path& run, const std::string& sql) { return queryNumbers(run, sql).at(0); }

/// The texts on the line of a scene that begins with `name`.
std::vector<std::string> rowOf(const Scene& scene, const std::string& name) {
  const auto first = std::ranges::find(scene.labels, name, &Label::text);
  std::vector<std::string> cells;
  for (auto label = first; label != scene.labels.end() && label->at.y == first->at.y; ++label)
    cells.push_back(label->text);
  return cells;
}

/// The boxes of the hit areas whose tooltips begin with `heading`, from the top.
std::vector<Box> boxesOf(const Scene& scene, const std::string& heading) {
  std::vector<Box> boxes;
  for (const HitArea& hit : scene.hits)
    if (hit.tooltip && hit.tooltip().starts_with(heading)) boxes.push_back(hit.box);
  std::ranges::sort(boxes, {}, &Box::y);
  return boxes;
}

}  // namespace

/// Editing, saving, the history and Compare, in the real window. Nothing here trains.
class EditorWindowTest : public QObject {
  Q_OBJECT

  fs::path path(const std::string& name) const { return fs::path(folder_->path().toStdString()) / name; }
  const JobDocument& document() const { return *app_->window.findChild<JobDocument*>(); }
  std::string bytes() const { return document().source().text; }
  QPlainTextEdit* text() const { return app_->find<QPlainTextEdit>("jobText"); }
  QString field(const QString& key) const { return app_->find<QLineEdit>(key)->text(); }
  void press(QWidget* widget, Qt::Key key, Qt::KeyboardModifiers with = Qt::ControlModifier) const {
    QTest::keyClick(widget, key, with);
  }

  void openJob(const std::vector<std::string>& overrides = {}) {
    writeFile(path("job é.toml"), kJob);
    app_->window.openJob(loadJobSource(path("job é.toml"), overrides));
    app_->show("job");
    QVERIFY(QTest::qWaitForWindowActive(&app_->window));
  }

  /// Clicks past the end of a line, counted from 1.
  void clickLine(int line) const {
    const QRect place = text()->cursorRect(QTextCursor(text()->document()->findBlockByNumber(line - 1)));
    QTest::mouseClick(text()->viewport(), Qt::LeftButton, {},
                      {text()->viewport()->width() - 4, place.center().y()});
  }

  std::set<int> markedLines() const {
    std::set<int> lines;
    for (const QTextEdit::ExtraSelection& mark : text()->extraSelections())
      if (mark.format.underlineStyle() == QTextCharFormat::WaveUnderline)
        lines.insert(mark.cursor.blockNumber() + 1);
    return lines;
  }

  /// Its job is synthetic.toml, in the current folder.
  fs::path writeRun(const std::string& name, const SyntheticJob& job) const {
    create_directories(path("runs"));
    writeSyntheticRun(path("runs/" + name), job);
    return path("runs/" + name);
  }

  void compare(const fs::path& before, const fs::path& after) {
    app_->window.openFiles({before, after});
    AWAIT(app_->window.context().file() == after);
    app_->show("comparison");
    AWAIT(app_->chartSays("differences", "mean time") && app_->chartSays("alignedTimelines", "After"));
  }

  std::unique_ptr<QTemporaryDir> folder_;
  std::unique_ptr<WindowDriver> app_;

private slots:
  void init() {
    folder_ = std::make_unique<QTemporaryDir>();
    fs::current_path(path(""));
    app_ = std::make_unique<WindowDriver>(WorkbenchOptions{.runsFolder = path("runs")});
  }
  void cleanup() {
    app_.reset();
    fs::current_path("/");
  }

  void theFormChangesOnlyItsValueInTheText() {
    openJob();
    QVERIFY(app_->enabled("startButton") && !app_->enabled("stopButton"));
    app_->type("layout.pp", "4");
    QCOMPARE(bytes(), replaced(kJob, "pp = 2", "pp = 4"));
    VERIFY_CONTAINS(text()->toPlainText(), "pp = 4  # two stages\n");
    QCOMPARE(text()->textCursor().blockNumber() + 1, 6);
    app_->type("layout.stage_layers", "1,3,2,2");
    QCOMPARE(field("layout.stage_layers"), "1,3,2,2");
    QTest::keyClicks(app_->find("layout.encoder.placement"), "f");
    QCOMPARE(bytes(),
             replaced(kJob, "pp = 2  # two stages\r\n",
                      "pp = 4  # two stages\r\nstage_layers = [1, 3, 2, 2]\r\n\r\n[layout.encoder]\r\n"
                      "placement = \"first-stage\"\r\n"));
    const std::string before = bytes();
    app_->type("layout.tp", "2");
    app_->type("layout.tp", "1");
    QCOMPARE(bytes(), before);
  }

  void typingChangesTheFormAndMarksProblems() {
    openJob();
    clickLine(6);
    press(text(), Qt::Key_Return, {});
    QTest::keyClicks(text(), "dp = ");
    QCOMPARE(markedLines(), std::set{7});
    VERIFY_CONTAINS(app_->label("textProblems"), "Line 7");
    QVERIFY(!app_->enabled("layout.dp") && !app_->enabled("startButton"));
    QTest::keyClicks(text(), "3");
    QCOMPARE(field("layout.dp"), "3");
    QCOMPARE(markedLines(), std::set{7});
    VERIFY_CONTAINS(app_->label("layout.dp.problem"), "global_batch");
    QTest::keyClicks(text(), "2");
    QCOMPARE(markedLines(), std::set<int>());
    VERIFY_CONTAINS(app_->label("layoutVerdict"), "64 ranks");
    QVERIFY(app_->enabled("startButton") && !app_->find("textProblems")->isVisible());
    QCOMPARE(bytes(), replaced(kJob, "stages\r\n", "stages\r\ndp = 32\r\n"));

    press(text(), Qt::Key_Return, Qt::ShiftModifier);
    QTest::keyClicks(text(), "schedule = '<b>x'");
    QCOMPARE(markedLines(), std::set{8});
    VERIFY_CONTAINS(app_->label("textProblems"), "&lt;b&gt;x");
    QCOMPARE(app_->find<QComboBox>("layout.schedule")->currentIndex(), -1);
    clickLine(1);
    QTest::mouseClick(app_->find("textProblems"), Qt::LeftButton, {}, {20, 12});
    QCOMPARE(text()->textCursor().blockNumber() + 1, 8);
  }

  void oneStackUndoesBoth() {
    openJob();
    std::vector<std::string> states{bytes()};
    app_->type("layout.dp", "16");
    states.push_back(bytes());
    clickLine(1);
    QTest::keyClicks(text(), ", tuned");
    states.push_back(bytes());
    QTest::keyClicks(app_->find("layout.schedule"), "g");
    states.push_back(bytes());
    QCOMPARE(std::set(states.begin(), states.end()).size(), 4U);

    press(text(), Qt::Key_Z);
    QCOMPARE(bytes(), states[2]);
    QCOMPARE(app_->find<QComboBox>("layout.schedule")->currentText(), "1f1b");
    press(app_->find("layout.dp"), Qt::Key_Z);
    QCOMPARE(bytes(), states[1]);
    QVERIFY(!text()->toPlainText().contains("tuned"));
    press(app_->find("rankGrids"), Qt::Key_Z);
    QCOMPARE(bytes(), kJob);
    QCOMPARE(field("layout.dp"), "1");
    QVERIFY(!app_->enabled("undoButton"));
    for (std::size_t i = 1; i < states.size(); ++i) {
      press(text(), Qt::Key_Z, Qt::ControlModifier | Qt::ShiftModifier);
      QCOMPARE(bytes(), states[i]);
    }
    app_->click("revertButton");
    QCOMPARE(bytes(), replaced(kJob, "job\r\n", "job, tuned\r\n"));
    app_->click("undoButton");
    QCOMPARE(bytes(), states[3]);
  }

  void overridesAreShownAndAreNoReasonToAsk() {
    openJob({"layout.pp=4", "train.seed=7"});
    VERIFY_CONTAINS(text()->toPlainText(), "train.seed = 7");
    QCOMPARE(field("layout.pp"), "4");
    QVERIFY(app_->window.close());
    QCOMPARE(readFile(path("job é.toml")), kJob);
  }

  void savingNeverLosesAChangeOnDisk() {
    openJob();
    const fs::path file = path("job é.toml");
    app_->type("layout.dp", "2");
    QVERIFY(app_->label("jobFileName").endsWith("•"));
    press(text(), Qt::Key_S);
    QCOMPARE(readFile(file), bytes());
    QVERIFY(!app_->label("jobFileName").endsWith("•"));

    writeFile(file, replaced(kJob, "pp = 2", "pp = 4"));
    AWAIT(field("layout.pp") == "4");

    app_->type("layout.tp", "2");
    const std::string mine = bytes(), theirs = kJob + "# theirs\r\n";
    writeFile(file, theirs);
    app_->click("saveJobButton");
    QCOMPARE(readFile(file), theirs);
    QVERIFY(app_->find("diskConflict")->isVisible());
    app_->click("loadFromDiskButton");
    QCOMPARE(bytes(), theirs);
    app_->click("undoButton");
    QCOMPARE(bytes(), mine);

    writeFile(path("job é.toml.bak"), "older");
    writeFile(path("new"), theirs + "# again\r\n");
    rename(path("new"), file);
    AWAIT(app_->find("diskConflict")->isVisible());
    QCOMPARE(bytes(), mine);
    app_->click("saveOverButton");
    QCOMPARE(readFile(file), mine);
    QCOMPARE(readFile(path("job é.toml.bak")), "older");
    QCOMPARE(readFile(path("job é.toml.bak2")), theirs + "# again\r\n");
    QVERIFY(!app_->find("diskConflict")->isVisible());
  }

  void saveAsKeepsThePathsRight() {
    openJob();
    app_->type("layout.dp", "2");
    const Job job = *document().job();
    create_directory(path("other"));
    app_->click("saveJobAsButton");
    app_->find("saveJobDialog")->activateWindow();
    app_->find("fileNameEdit")->setFocus();
    AWAIT(app_->find("fileNameEdit")->hasFocus());
    app_->type("fileNameEdit", "other/copy");
    press(app_->find("fileNameEdit"), Qt::Key_Return, {});
    AWAIT(app_->label("jobFileName") == "copy.toml");
    QVERIFY(readJob(path("other/copy.toml")) == job);
    VERIFY_CONTAINS(text()->toPlainText(), "\"../text.jsonl\"");
    QCOMPARE(readFile(path("job é.toml")), kJob);
    app_->click("revertButton");
    QVERIFY(document().job() == readJob(path("job é.toml")));

    remove_all(path("other"));
    app_->click("saveJobButton");
    VERIFY_CONTAINS(app_->label("bannerMessage"), "Cannot save");
    QVERIFY(document().hasUnsavedEdits());
  }

  void unsavedEditsAreNotDroppedSilently() {
    openJob();
    app_->type("layout.dp", "2");
    writeFile(path("second.toml"), kJob);
    app_->window.openFile(path("second.toml"));
    press(app_->find("saveQuestion"), Qt::Key_Escape, {});
    AWAIT(app_->window.findChild<QMessageBox*>() == nullptr);
    QCOMPARE(field("layout.dp"), "2");
    QVERIFY(!app_->window.close());
    app_->click("discardEditsButton");
    AWAIT(!app_->window.isVisible());
    QCOMPARE(readFile(path("job é.toml")), kJob);
  }

  void bothGridsAreDrawnOnTheNodes() {
    openJob();
    for (const auto& [key, value] :
         {std::pair("layout.dp", "64"), {"layout.pp", "4"}, {"layout.tp", "4"}, {"layout.encoder.sp", "2"}})
      app_->type(key, value);
    VERIFY_CONTAINS(app_->chartText("rankGrids"), "pp 4 × dp 64 × tp 4: 1024 ranks on 128 nodes");
    VERIFY_CONTAINS(app_->chartText("rankGrids"), "Inside a node: tensor groups of 4");
    VERIFY_CONTAINS(app_->chartText("rankGrids"), "Across nodes: data groups of 64");
    const auto scene = [&]() -> const Scene& { return app_->view("rankGrids").scene(); };
    QCOMPARE(boxesOf(scene(), "Rank ").size(), 2048U);
    VERIFY_CONTAINS(
        hitsSaying(scene(), "Rank 517,").at(0).tooltip(),
        "on node 64\nLLM: stage 2, dp 1, tp 1; layers 4–5\ntensor group: ranks 516, 517, 518, 519");
    const auto inkOf = [&](int rank, int grid) {
      return shapeAt(scene(), boxesOf(scene(), fmt::format("Rank {},", rank)).at(grid).center()).ink;
    };
    QVERIFY(inkOf(0, 0) == inkOf(255, 0) && inkOf(255, 0) != inkOf(256, 0));
    QVERIFY(inkOf(0, 1) == inkOf(1, 1) && inkOf(1, 1) != inkOf(2, 1));
    QTest::keyClicks(app_->find("gridColours"), "t");
    QVERIFY(inkOf(0, 0) == inkOf(4, 0) && inkOf(0, 0) != inkOf(1, 0));
    QTest::keyClicks(app_->find("layout.encoder.placement"), "f");
    QVERIFY(inkOf(255, 1) != Ink::Background && inkOf(256, 1) == Ink::Background);
    app_->type("layout.ranks_per_node", "6");
    VERIFY_CONTAINS(app_->chartText("rankGrids"), "Across nodes: tensor groups of 4");
  }

  void theHistoryFindsEarlierRuns() {
    const fs::path first = writeRun("z.weft", {.multiplexed = false}), second = writeRun("a.weft", {});
    writeRun("m.weft", {.firstStep = 20});
    writeRunNamed(path("runs/other job.weft"), kHostileName);
    writeFile(path("runs/broken.weft"), "not a run");
    writeFile(path("synthetic.toml"), kJob);
    app_->window.openFile(path("synthetic.toml"));
    app_->show("history");
    auto* table = app_->find<QTreeWidget>("history");
    AWAIT(table->topLevelItemCount() == 3);
    VERIFY_CONTAINS(app_->label("historyNote"), "cannot be read: 1");
    const auto cell = [&](int row, int column) {
      return table->topLevelItem(row)->text(column).toStdString();
    };
    QCOMPARE(cell(0, 2), "nothing");
    QCOMPARE(cell(0, 3), "");
    QCOMPARE(cell(1, 2), "encoder.placement: first-stage → multiplexed");
    const std::string logMean = "SELECT avg(ln(dur_ns)) FROM steps WHERE step >= 3";
    QVERIFY(cell(1, 3).starts_with(
        fmt::format("{:.2f}×", std::exp(number(first, logMean) - number(second, logMean)))));
    QCOMPARE(cell(1, 4),
             durationText(number(second, "SELECT dur_ns FROM steps WHERE step >= 3 ORDER BY 1 LIMIT 8, 1")));
    QCOMPARE(cell(2, 6), percentText(number(first, "SELECT sum(dur_ns) / 2 FROM idle WHERE step >= 3") /
                                     number(first, "SELECT sum(dur_ns) FROM steps WHERE step >= 3")));

    const auto clickRow = [&](int row, Qt::KeyboardModifiers with = {}) {
      QTest::mouseClick(table->viewport(), Qt::LeftButton, with,
                        table->visualItemRect(table->topLevelItem(row)).center());
    };
    clickRow(2);
    QVERIFY(!app_->enabled("compareRunsButton"));
    app_->click("showRunButton");
    QCOMPARE(app_->window.context().file(), first);
    app_->click("useLayoutButton");
    QCOMPARE(app_->find<QComboBox>("layout.encoder.placement")->currentText(), "first-stage");
    VERIFY_CONTAINS(bytes(), "global_batch = 64");
    VERIFY_CONTAINS(bytes(), "pp = 2  # two stages");
    clickRow(0, Qt::ControlModifier);
    app_->click("compareRunsButton");
    AWAIT(app_->chartSays("comparison", "The steps differ (3-19 before, 23-39 after)"));
  }

  void differencesEqualQueriesAndAreSetAgainstNoise() {
    const fs::path before = writeRun("a.weft", {}), after = writeRun("b.weft", {.dataWaitNs = 30'000'000});
    compare(before, after);
    const auto row = [&](const std::string& name) { return rowOf(app_->view("differences").scene(), name); };
    const auto mean = [&](const fs::path& run, const char* sql) { return durationText(number(run, sql)); };
    const char* step = "SELECT avg(dur_ns) FROM steps WHERE step >= 3";
    QCOMPARE(row("mean time").at(1), mean(before, step));
    QCOMPARE(row("mean time").at(2), mean(after, step));
    QCOMPARE(row("mean time").at(5), "worse");
    QCOMPARE(row("tokens/s").at(2),
             countText(number(after, "SELECT 1e9 * sum(tokens) / sum(dur_ns) FROM steps WHERE step >= 3")));
    const std::string loading(describe(IdleCause::DataLoading));
    QCOMPARE(row(loading).at(2),
             mean(after, "SELECT sum(dur_ns) / 34.0 FROM idle WHERE cause = 'data_loading' AND step >= 3"));
    QCOMPARE(row(loading).at(5), "worse");
    QCOMPARE(row("forward").at(1),
             mean(before, "SELECT sum(dur_ns) / 34.0 FROM spans WHERE name = 'forward' AND step >= 3"));
    QVERIFY(row("forward").at(5) == "same" || row("forward").at(5) == "in noise");
    QCOMPARE(row("pipeline").at(2),
             bytesText(number(
                 after, "SELECT sum(bytes) / 17.0 FROM transfers WHERE kind = 'pipeline' AND step >= 3")));
    app_->click("swapButton");
    AWAIT(row("mean time").size() == 6 && row("mean time").at(5) == "better");
  }

  void noiseIsTheIntervalOfTheSteps() {
    const fs::path before = writeRun("a.weft", {.jitter = 0.3}),
                   after = writeRun("b.weft", {.firstStep = 20, .jitter = 0.3});
    const RunReader first(before), second(after);
    const Difference step = differencesOf(first, second, compareRuns(first, second)).at(0);
    const auto varianceOfMean = [](const fs::path& run, int from) {
      return number(run, fmt::format("SELECT (avg(1.0 * dur_ns * dur_ns) - avg(dur_ns) * avg(dur_ns)) / 16 "
                                     "FROM steps WHERE step >= {}",
                                     from));
    };
    constexpr double kStudentT16 = 2.120;
    const double expected = kStudentT16 * std::sqrt(varianceOfMean(before, 3) + varianceOfMean(after, 23));
    QVERIFY(expected > 0.01 * step.before);
    QVERIFY(std::abs(step.noise.value() / expected - 1) <= 0.001);
  }

  void theTimelinesMoveTogether() {
    const fs::path before = writeRun("a.weft", {.multiplexed = false}),
                   after = writeRun("b.weft", {.startNs = 1'800'000'000'000'000'000});
    compare(before, after);
    app_->type("beforeStep", "7\r");
    QCOMPARE(app_->find<QSpinBox>("afterStep")->value(), 7);
    ChartView& view = app_->view("alignedTimelines");
    const std::array durNs{number(before, "SELECT dur_ns FROM steps WHERE step = 7"),
                           number(after, "SELECT dur_ns FROM steps WHERE step = 7")};
    // Each run's step 7 ends where its own duration lies on the one axis.
    const auto aligned = [&] {
      const std::vector<Box> bands = boxesOf(view.scene(), "Step 7\n");
      const Box plot = view.scene().plot;
      const auto endsRight = [&](std::size_t side) {
        const double share = (durNs.at(side) - view.window().low) / view.window().length();
        return std::abs(bands[side].right() - (plot.x + plot.width * std::min(share, 1.0))) <= 1;
      };
      return bands.size() == 2 && endsRight(0) && endsRight(1) && bands[0].x == bands[1].x;
    };
    AWAIT(view.window() == Range(0, std::max(durNs[0], durNs[1])) && aligned());

    QWidget* chart = app_->find("alignedTimelines");
    const double length = view.window().length();
    press(chart, Qt::Key_S, {});
    AWAIT(view.window().length() > length && aligned());
    const double low = view.window().low;
    const QPoint lower(chart->width() / 2, chart->height() * 3 / 4);
    QTest::mousePress(chart, Qt::LeftButton, {}, lower);
    QTest::mouseMove(chart, lower + QPoint(40, 0));
    QTest::mouseRelease(chart, Qt::LeftButton, {}, lower + QPoint(40, 0));
    AWAIT(view.window().low < low && aligned());
  }

  void importedAndUnrelatedRunsCompare() {
    compare(writeTracedRun(path("a.weft")), writeTracedRun(path("b.weft")));
    VERIFY_CONTAINS(app_->chartText("comparison"), "Too few steps");
    VERIFY_CONTAINS(app_->chartText("comparison"), "does not record its samples");
    QCOMPARE(rowOf(app_->view("differences").scene(), "mean time").at(4), kNoFigure);
    ChartView& view = app_->view("alignedTimelines");
    const std::vector<Box> kernels = boxesOf(view.scene(), "adam");
    QVERIFY(kernels.size() >= 4);
    const float middle = std::ranges::find(view.scene().labels, std::string("After"), &Label::text)->at.y;
    QVERIFY(kernels.front().y < middle && kernels.back().y > middle && kernels.front().x == kernels.back().x);

    writeRunNamed(path("hostile.weft"), kHostileName);
    const fs::path synthetic = writeRun("s.weft", {});
    compare(path("hostile.weft"), synthetic);
    AWAIT(app_->chartSays("comparison", "The samples differ: step 0 has 8 tokens"));
    QTest::keyClicks(app_->find("baseline"), "a");
    AWAIT(app_->chartSays("comparison", "The run before is imported"));
  }
};

int main(int argc, char** argv) { return runWindowTest<EditorWindowTest>(argc, argv); }
#include "editor_window_test.moc"

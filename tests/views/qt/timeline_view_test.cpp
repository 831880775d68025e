#include "views/qt/timeline_view.h"

#include <QClipboard>
#include <QComboBox>
#include <QHeaderView>
#include <QInputDialog>
#include <QJsonObject>
#include <QLineEdit>
#include <QSignalSpy>
#include <QTreeWidget>

#include "profiler/analysis/units.h"
#include "tests/synthetic/scratch.h"
#include "tests/synthetic/synthetic_run.h"
#include "tests/views/hostile_run.h"
#include "tests/views/qt/window_driver.h"
#include "tests/views/timeline_reading.h"
#include "views/imgui/imgui_timeline.h"
#include "views/qt/widgets.h"

using namespace weft;

namespace {

/// A timeline with no workbench around it, as another program would host one.
class Hosted {
public:
  explicit Hosted(const std::filesystem::path& file) : file_(file) {
    context.open(file);
    widget.resize(1400, 800);
    widget.show();
    widget.activateWindow();
    if (!QTest::qWaitForWindowActive(&widget)) throw std::runtime_error("The window did not appear.");
    chart->setFocus();
    settle();
  }

  void settle() {
    // Details that come or go resize the plot, which is then read again.
    for (int round = 0; round < 2; ++round) {
      QTest::qWait(5);
      if (!QTest::qWaitFor([&] { return widget.settled(); }, 30000))
        throw std::runtime_error("It never settled.");
    }
  }

  template <class Widget>
  Widget* find(const char* name) const {
    return widget.findChild<Widget*>(name);
  }
  ChartView& view() const { return chart->view(); }
  bool names(const std::string& row) const { return nameAt(view().scene(), row).has_value(); }
  QPoint nameOf(const std::string& row) const {
    return pixelAt(nameAt(view().scene(), row).value()) + QPoint(5, 0);
  }
  QPoint at(const std::string& row, std::int64_t timeNs) {
    return pixelAt(pointAt(widget.browser(), row, timeNs));
  }

  void click(QPoint point, Qt::KeyboardModifiers modifiers = {}) {
    QTest::mouseClick(chart, Qt::LeftButton, modifiers, point);
    settle();
  }
  void drag(QPoint from, QPoint to, Qt::KeyboardModifiers modifiers = {}) {
    QTest::mousePress(chart, Qt::LeftButton, modifiers, from);
    QTest::mouseMove(chart, to);
    QTest::mouseRelease(chart, Qt::LeftButton, modifiers, to);
    settle();
  }
  void key(Qt::Key key, Qt::KeyboardModifiers modifiers = {}) {
    QTest::keyClick(widget.focusWidget(), key, modifiers);
    settle();
  }

  QTreeWidgetItem* line(const QString& name) const {
    for (const char* table : {"timelineFacts", "timelineLinks"})
      if (const auto found = find<QTreeWidget>(table)->findItems(name, Qt::MatchExactly); !found.empty())
        return found.front();
    throw std::runtime_error("The details have no line " + name.toStdString());
  }
  std::string cell(const QString& name, int column = 1) const {
    return line(name)->text(column).toStdString();
  }
  void activate(const QString& name) {
    QTreeWidget* tree = line(name)->treeWidget();
    const QPoint point = tree->visualItemRect(line(name)).center();
    QTest::mouseClick(tree->viewport(), Qt::LeftButton, {}, point);
    QTest::mouseDClick(tree->viewport(), Qt::LeftButton, {}, point);
    settle();
  }

  /// What `weft query` prints for one whole number. As text, since a double cannot hold a time.
  std::int64_t query(const std::string& sql) const {
    return queryRun(file_, "SELECT CAST((" + sql + ") AS TEXT) AS n").at(0)["n"].toString().toLongLong();
  }

  RunContext context{Renderer::Raster};
  TimelineView widget{context};
  ChartWidget* chart = find<ChartWidget>("timeline");

private:
  std::filesystem::path file_;
};

}  // namespace

class TimelineViewTest : public QObject {
  Q_OBJECT
  Scratch folder_;
  std::filesystem::path run_ = folder_ / "run.weft";

private slots:
  void initTestCase() { writeSyntheticRun(run_, {.dp = 2, .pp = 2, .steps = 6, .kernelsPerAction = 5}); }

  void wheelAndKeysZoomSmoothlyAroundThePointer() {
    Hosted app(run_);
    const Box plot = app.view().scene().plot;
    const QPoint pointer(static_cast<int>(plot.x + plot.width / 4), static_cast<int>(plot.y + 20));
    const auto underPointer = [&] {
      return app.view().window().low +
             app.view().window().length() * (static_cast<float>(pointer.x()) - plot.x) / plot.width;
    };
    const Range before = app.view().window();
    const double pivot = underPointer();
    std::set<double> lengths;
    connect(app.chart, &ChartWidget::moved, this, [&] { lengths.insert(app.view().window().length()); });
    QWheelEvent turn(pointer, app.chart->mapToGlobal(pointer), {}, {0, 4 * 120}, {}, {}, Qt::NoScrollPhase,
                     false);
    QApplication::sendEvent(app.chart, &turn);
    app.settle();
    QVERIFY(std::abs(app.view().window().length() * std::pow(1.3, 4) / before.length() - 1) < 1e-6);
    QVERIFY(std::abs(underPointer() - pivot) < 1e3 && lengths.size() >= 3);

    QTest::keyPress(app.chart, Qt::Key_W);
    QTRY_VERIFY(app.view().window().length() < before.length() / 100);
    QTest::keyRelease(app.chart, Qt::Key_W);
    app.settle();
    QVERIFY(std::abs(underPointer() - pivot) < 1e3);
    const Range zoomed = app.view().window();
    app.key(Qt::Key_D);
    QVERIFY(app.view().window().low > zoomed.low && !app.find<QPushButton>("followButton")->isChecked());
    app.key(Qt::Key_F);
    QCOMPARE(app.view().window(), before);
    app.key(Qt::Key_BracketLeft);
    QVERIFY(app.context.focusSteps().value().first == app.context.focusSteps().value().last);
  }

  void ranksGroupExpandAndPin() {
    Hosted app(run_);
    QVERIFY(app.names("rank 3") && !app.names("loader"));
    app.click(app.nameOf("rank 1"));
    QVERIFY(app.names("main") && app.names("loader"));
    const std::int64_t endNs = app.query("SELECT end_ns FROM steps WHERE step = 4");
    const QPoint counter = app.at("tokens.text", endNs + 10'000'000);
    const std::int64_t tokens = app.query(
        "SELECT CAST(value AS INTEGER) FROM counters WHERE name = 'tokens.text' AND rank = 1 AND step = 4");
    VERIFY_CONTAINS(app.view()
                        .hitAt({static_cast<float>(counter.x()), static_cast<float>(counter.y())})
                        .value()
                        .tooltip(),
                    countText(static_cast<double>(tokens)));

    app.click({static_cast<int>(app.view().scene().plot.x) - 10, app.nameOf("loader").y()});
    app.click(app.nameOf("rank 1"));
    QVERIFY(!app.names("loader") && app.nameOf("1: loader").y() < app.nameOf("rank 0").y());

    QTest::keyClick(app.find<QComboBox>("timelineGrouping"), Qt::Key_End);
    app.settle();
    QVERIFY(app.nameOf("rank 2").y() < app.nameOf("replica 1").y() &&
            app.nameOf("replica 1").y() < app.nameOf("rank 1").y());
    app.click(app.nameOf("replica 1"), Qt::ControlModifier);
    QCOMPARE(app.context.selection().ranks, (std::vector{1, 3}));
    app.click(app.nameOf("replica 1"));
    QVERIFY(!app.names("rank 1") && app.names("rank 2"));
  }

  void manyCountersFoldAway() {
    RunWriter writer(folder_ / "counters.weft", {.ranks = 1});
    writer.addSpan({.track = writer.addTrack(0, TrackKind::Main, "main"), .durNs = 1000});
    for (int index = 0; index < 9; ++index) writer.addCounter({"queue " + std::to_string(index)});
    writer.finish(RunState::Finished);
    Hosted app(folder_ / "counters.weft");
    QVERIFY(!app.names("queue 8"));
    app.click(app.nameOf("9 counters"));
    QVERIFY(app.names("queue 8"));
  }

  void allTextFollowsTheDarkTheme() {
    Hosted app(run_);
    applyTheme(app.widget, Theme::Dark);
    app.drag({300, 8}, {1200, 8});
    for (const char* name : {"timelineFacts", "timelineNotes", "timelineNext"}) {
      const QPalette palette = app.find<QWidget>(name)->palette();
      QVERIFY2(palette.text().color().lightness() > 128 && palette.buttonText().color().lightness() > 128,
               name);
    }
  }

  void aClickedSpanShowsItsFiguresAndSelectsIt() {
    Hosted app(run_);
    const std::string which =
        " FROM spans WHERE rank = 2 AND step = 5 AND name = 'backward' AND microbatch = 3";
    const std::int64_t startNs = app.query("SELECT start_ns" + which),
                       durNs = app.query("SELECT dur_ns" + which);
    app.click(app.at("rank 2", startNs + durNs / 2));
    QCOMPARE(app.find<QLabel>("timelineHeading")->text(), "backward");
    VERIFY_CONTAINS(app.cell("Duration"), groupedDigits(durNs) + " ns");
    QCOMPARE(app.cell("start_ns"), std::to_string(startNs));
    QCOMPARE(app.context.selection(), (Selection{StepRange{5, 5}, {2}, TimeRange{startNs, startNs + durNs}}));
    app.key(Qt::Key_Z);
    QVERIFY(app.view().window().length() < 2.0 * static_cast<double>(durNs));
    app.key(Qt::Key_Escape);
    QVERIFY(app.context.selection().empty() && !app.find<QWidget>("timelineDetails")->isVisible());

    // Another view's choice of the same span.
    app.context.select({.ranks = {2}, .time = TimeRange{startNs, startNs + durNs}});
    app.settle();
    QCOMPARE(app.cell("Microbatch"), "3");
  }

  void theDetailsDoNotCoverTheirSpan() {
    Hosted app(run_);
    for (const char* rank : {"rank 2", "rank 1", "rank 0"}) app.click(app.nameOf(rank));
    app.click(app.at("rank 3", app.query("SELECT end_ns - 30000000 FROM steps WHERE step = 5")));
    QVERIFY(app.view().viewport().scroll > 0 && app.names("rank 3"));
  }

  void aDraggedRangeAddsUpAsQueriesDo() {
    Hosted app(run_);
    app.drag({400, app.nameOf("rank 1").y()}, {1000, app.nameOf("rank 2").y()}, Qt::ShiftModifier);
    QCOMPARE(app.context.selection().ranks, (std::vector{1, 2}));
    const auto check = [&](const char* line, const std::string& rows) {
      const TimeRange time = app.context.selection().time.value();
      const std::string low = std::to_string(time.startNs), high = std::to_string(time.endNs);
      const std::string from =
          " FROM " + rows + " AND start_ns < " + high + " AND start_ns + dur_ns > " + low;
      const auto length = [&](const std::string& sql) {
        return durationText(static_cast<double>(app.query("SELECT " + sql + from)));
      };
      QCOMPARE(app.cell(line, 1),
               length("sum(min(start_ns + dur_ns, " + high + ") - max(start_ns, " + low + "))"));
      QCOMPARE(app.cell(line, 3), groupedDigits(app.query("SELECT count(*)" + from)));
      QCOMPARE(app.cell(line, 4), length("sum(dur_ns) / count(*)"));
      QCOMPARE(app.cell(line, 5), length("max(dur_ns)"));
    };
    check("attention", "spans WHERE name = 'attention' AND rank IN (1, 2)");
    check("Idle: transfer", "idle WHERE cause = 'transfer' AND rank IN (1, 2)");
    app.drag({300, 8}, {1200, 8});
    QVERIFY(app.context.selection().ranks.empty());
    check("backward", "spans WHERE name = 'backward'");
    const QHeaderView* header = app.find<QTreeWidget>("timelineFacts")->header();
    QTest::mouseClick(header->viewport(), Qt::LeftButton, {}, {header->sectionViewportPosition(3) + 20, 8});
    const auto countAt = [&](int row) {
      return app.find<QTreeWidget>("timelineFacts")->topLevelItem(row)->text(3).remove(',').toInt();
    };
    for (int row = 1; row < 12; ++row) QVERIFY(countAt(row - 1) <= countAt(row));
    app.find<QTreeWidget>("timelineFacts")->scrollToItem(app.line("backward"));
    const std::string longest = app.cell("backward", 5);
    app.activate("backward");
    VERIFY_CONTAINS(app.cell("Duration"), longest);
  }

  void searchStepsThroughMatchesAndArrowsLeadOn() {
    Hosted app(run_);
    app.key(Qt::Key_Home);
    app.key(Qt::Key_Slash);
    QTest::keyClicks(app.widget.focusWidget(), "Send Pipe");
    app.settle();
    const std::string sends = " FROM spans WHERE name = 'send pipeline'";
    QCOMPARE(app.find<QLabel>("timelineStatus")->text(),
             QString::number(app.query("SELECT count(*)" + sends)) + " matches");
    const auto nth = [&](int index) {
      return std::to_string(app.query("SELECT start_ns" + sends + " ORDER BY start_ns LIMIT 1 OFFSET " +
                                      std::to_string(index)));
    };
    for (const int index : {0, 1}) {
      app.key(Qt::Key_Return);
      QCOMPARE(app.cell("start_ns"), nth(index));
    }
    app.key(Qt::Key_Return, Qt::ShiftModifier);
    QCOMPARE(app.cell("start_ns"), nth(0));
    QVERIFY(app.names("main") && app.view().scene().lines.size() == 1);

    const std::string peer = app.cell("Peer"), sequence = app.cell("Sequence");
    app.activate("Received by");
    QVERIFY(app.cell("Rank").starts_with(peer) && app.cell("Sequence") == sequence &&
            app.cell("Category") == "wait");

    app.context.select({});
    QTest::mouseClick(app.find<QPushButton>("followButton"), Qt::LeftButton);
    QTest::mouseClick(app.find<QPushButton>("timelineArrows"), Qt::LeftButton);
    app.settle();
    QVERIFY(std::ssize(app.view().scene().lines) >= app.query("SELECT count(*)" + sends + " AND step >= 4"));
  }

  void notesSurviveReopeningAndTheRunIsUntouched() {
    const std::string before = bytesOf(run_);
    const auto write = [](Hosted& app, const QString& text) {
      QTest::keyClick(app.chart, Qt::Key_N);
      auto* field = app.find<QInputDialog>("timelineNoteDialog")->findChild<QLineEdit*>();
      QTest::keyClicks(field, text);
      QTest::keyClick(field, Qt::Key_Return);
      app.settle();
    };
    TimeRange time;
    {
      Hosted app(run_);
      app.drag({500, 8}, {700, 8});
      time = app.context.selection().time.value();
      write(app, "slow <here> & there");
    }
    QVERIFY((readNotes(RunReader(run_)) ==
             std::vector{Note{time.startNs, time.endNs, -1, "slow <here> & there"}}));
    Hosted app(run_);
    app.click(pixelAt(hitsSaying(app.view().scene(), "Note\nslow <here> & there").at(0).box.center()));
    QCOMPARE(app.context.selection().time, time);
    write(app, "fixed");
    QVERIFY((readNotes(RunReader(run_)) == std::vector{Note{time.startNs, time.endNs, -1, "fixed"}}));
    QTest::keyClick(app.chart, Qt::Key_Delete);
    QVERIFY(readNotes(RunReader(run_)).empty() && bytesOf(run_) == before);
  }

  void aNoteStaysWithWhatWasInSight() {
    writeRunNamed(folder_ / "other.weft", "other");
    Hosted app(run_);
    QVERIFY(app.view().following());
    QTest::keyClick(app.chart, Qt::Key_N);
    QVERIFY(!app.view().following());
    const QSignalSpy failures(&app.context, &RunContext::failed);
    app.context.open(folder_ / "other.weft");
    auto* field = app.find<QInputDialog>("timelineNoteDialog")->findChild<QLineEdit*>();
    QTest::keyClicks(field, "too late");
    QTest::keyClick(field, Qt::Key_Return);
    VERIFY_CONTAINS(failures.value(0).value(0).toString(), "too late");
    QVERIFY(readNotes(RunReader(folder_ / "other.weft")).empty());
  }

  void theCriticalPathGetsARow() {
    Hosted app(run_);
    QVERIFY(!app.names("critical path"));
    QTest::mouseClick(app.find<QPushButton>("timelineCritical"), Qt::LeftButton);
    app.settle();
    QVERIFY(app.names("critical path"));
  }

  void copiedNamesAreNoFormulas() {
    writeRunNamed(folder_ / "formula.weft", "=1+1");
    Hosted app(folder_ / "formula.weft");
    app.drag({300, 8}, {1200, 8});
    auto* facts = app.find<QTreeWidget>("timelineFacts");
    facts->setFocus();
    app.key(Qt::Key_A, Qt::ControlModifier);
    app.key(Qt::Key_C, Qt::ControlModifier);
    VERIFY_CONTAINS(QGuiApplication::clipboard()->text(), "'=1+1");
  }

  void twoTimelinesShareNothingAndNamesStayText() {
    writeRunNamed(folder_ / "named.weft", kHostileName);
    Hosted first(run_), second(folder_ / "named.weft");
    const Range window = first.view().window();
    second.click(second.at("rank 1", 5000));
    second.key(Qt::Key_W);
    QVERIFY(first.context.selection().empty() && first.view().window() == window);
    const auto* heading = second.find<QLabel>("timelineHeading");
    QVERIFY(heading->textFormat() == Qt::PlainText && heading->text().contains("<script>"));
    QVERIFY(!heading->toolTip().contains("<script>") &&
            !second.line("Track")->toolTip(1).contains("<script>"));
  }

  void aRealTracesKernelShowsItsArgumentsAndItsLaunch() {
    const std::filesystem::path traces = WEFT_SOURCE_DIR "/../shared/traces/kineto-2rank-sampled",
                                file = folder_ / "trace.weft";
    if (!exists(traces)) QSKIP("../shared/traces is not here.");
    QCOMPARE(runWeft({"import", traces, "-o", file}).status, 0);
    Hosted app(file);
    app.key(Qt::Key_Home);
    QTest::keyClicks(app.find<QLineEdit>("timelineSearch"), "ampere_sgemm");
    app.key(Qt::Key_F3);
    const std::string which = " FROM spans WHERE category = 'kernel' AND start_ns = " + app.cell("start_ns");
    QCOMPARE(app.cell("registers per thread"),
             std::to_string(app.query("SELECT args ->> 'registers per thread'" + which)));
    const std::string correlation = app.cell("Correlation");
    app.activate("Launched by");
    QVERIFY(app.cell("Category") == "cuda_runtime" && app.cell("Correlation") == correlation);
  }

  void aPlainImGuiHostGetsTheSameTimeline() {
    const std::unique_ptr<ImGuiContext, void (*)(ImGuiContext*)> context(ImGui::CreateContext(),
                                                                         ImGui::DestroyContext);
    ImGuiIO& io = ImGui::GetIO();
    io.IniFilename = nullptr;
    io.DisplaySize = {1200, 700};
    io.BackendFlags |= ImGuiBackendFlags_RendererHasVtxOffset;
    const ChartFonts fonts = addChartFonts(*io.Fonts, 1);
    io.Fonts->Build();
    ChartView view;
    TimelineBrowser browser(view);
    browser.open(run_);
    const auto settles = [&] {
      int frames = 0;
      return eventually([&] {
        ImGui::NewFrame();
        ImGui::SetNextWindowPos({0, 0});
        ImGui::SetNextWindowSize(io.DisplaySize);
        ImGui::Begin("host", nullptr, ImGuiWindowFlags_NoDecoration);
        timelineItem("timeline", browser, Theme::Dark, fonts);
        ImGui::End();
        ImGui::Render();
        return ++frames > 3 && !browser.busy();
      });
    };
    io.MousePos = {600, 100};
    QVERIFY(settles() && nameAt(view.scene(), "rank 3"));
    const double length = view.window().length();
    io.AddInputCharacter('w');
    QVERIFY(settles() && view.window().length() < length);
    for (const bool down : {true, false}) {
      io.MouseDown[0] = down;
      QVERIFY(settles());
    }
    QVERIFY(detailNamed(browser, "Rank").cells.at(1).starts_with("0 (stage 0"));
  }
};

int main(int argc, char** argv) { return runWindowTest<TimelineViewTest>(argc, argv); }
#include "timeline_view_test.moc"

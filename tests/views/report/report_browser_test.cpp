#include <QStandardPaths>
#include <QTest>

#include "profiler/analysis/summary.h"
#include "profiler/analysis/units.h"
#include "tests/synthetic/synthetic_run.h"
#include "tests/views/hostile_run.h"
#include "tests/views/report/browser.h"
#include "tests/views/traced_run.h"
#include "views/report/report.h"
#include "views/scene/activities.h"

using namespace weft;

class ReportBrowserTest : public QObject {
  Q_OBJECT

  // The geometry of a timeline of a few folded ranks, in a window 1,280 pixels wide.
  static constexpr double kLeft = 88, kPlotWidth = 1020, kRuler = 24, kPitch = 34;

  std::string path(const QString& name) const { return folder_.filePath(name).toStdString(); }
  void open(const QString& run, const ReportOptions& options = {}) {
    const std::string page = path(QString("page %1.html").arg(++pages_));
    writeReport(path(run), page, options);
    QCOMPARE_LT(std::filesystem::file_size(page), 10'000'000U);
    browser_->open(page);
  }
  Range window() {
    const QJsonValue shown = browser_->value("({...document.getElementById('shown').dataset})");
    return {shown["from"].toString().toDouble(), shown["to"].toString().toDouble()};
  }
  QPointF onCanvas(double x, double y) { return browser_->cornerOf("#canvas") + QPointF(x, y); }
  double xOf(double ns) { return kLeft + (ns - window().low) / window().length() * kPlotWidth; }
  QString pixel(double x, double y) {
    return browser_
        ->value(QString("'#' + [...document.getElementById('canvas').getContext('2d').getImageData(%1, %2, "
                        "1, 1).data]"
                        ".slice(0, 3).map(byte => byte.toString(16).padStart(2, 0)).join('')")
                    .arg(static_cast<int>(x))
                    .arg(static_cast<int>(y)))
        .toString();
  }
  void search(const QString& text) {
    browser_->click("#search");
    for (const QChar letter : text) browser_->press(letter);
  }
  static std::int64_t number(const RunReader& run, const std::string& sql) {
    return std::get<std::int64_t>(run.query(sql).rows.at(0).at(0));
  }

  QTemporaryDir folder_;
  std::unique_ptr<Browser> browser_;
  int pages_ = 0;

private slots:
  void initTestCase() {
    if (QStandardPaths::findExecutable("chromium").isEmpty()) QSKIP("Chromium is not installed");
    writeSyntheticRun(path("slow.weft"), {.multiplexed = false});
    browser_ = std::make_unique<Browser>();
  }
  void cleanup() { QCOMPARE(std::exchange(browser_->problems, {}), ""); }

  void zoomsAroundThePointerAndPans() {
    open("slow.weft");
    const Range first = window();
    const QPointF quarter = onCanvas(kLeft + kPlotWidth / 4, 40);
    browser_->move(quarter);
    browser_->wheel(quarter, -600);
    const Range zoomed = window();
    QCOMPARE_LT(zoomed.length(), first.length() / 3);
    QCOMPARE_LT(std::abs(xOf(first.low + first.length() / 4) - (kLeft + kPlotWidth / 4)), 5);

    browser_->drag(quarter, quarter - QPointF(102, 0));
    QCOMPARE_LT(std::abs((window().low - zoomed.low) / zoomed.length() - 0.1), 0.002);
    const double panned = window().low;
    browser_->press("a");
    QCOMPARE_LT(window().low, panned);
    for (int turn = 0; turn < 8; ++turn) browser_->wheel(quarter, -1000);
    QCOMPARE_LT(window().length(), 100);
    browser_->press("Home");
    const RunInfo info = RunReader(path("slow.weft")).info();
    QCOMPARE_GE(window().length(), static_cast<double>(info.endNs - info.startNs));
  }

  void paintsAndDescribesTheSpansOfTheRun() {
    open("slow.weft", {.steps = StepRange{7, 7}, .ranks = {1}});
    const RunReader run(path("slow.weft"));
    const std::string forward =
        " FROM spans WHERE name = 'forward' AND step = 7 AND rank = 1 AND microbatch = 3";
    const auto inStep = [&](std::int64_t ns) {
      return xOf(window().low + static_cast<double>(ns - run.steps({7, 7}).at(0).startNs));
    };
    const double x = inStep(number(run, "SELECT start_ns + dur_ns / 2" + forward));
    browser_->move(onCanvas(x, kRuler + kPitch / 2));
    QCOMPARE(browser_->tooltip().toStdString(),
             "forward\n" + durationText(static_cast<double>(number(run, "SELECT dur_ns" + forward))) +
                 " on rank 1\nstep 7, microbatch 3");
    QCOMPARE(pixel(x, kRuler + 5).toStdString(), hexColorOf(inkOf(Work::Forward), Theme::Light));

    const IdleRow bubble = std::ranges::max(run.idle({7, 7}, 1), {}, &IdleRow::durNs);
    browser_->move(onCanvas(inStep(bubble.startNs + bubble.durNs / 2), kRuler + kPitch / 2));
    VERIFY_CONTAINS(browser_->tooltip(), "Idle: " + std::string(describe(bubble.cause)) + "\n" +
                                             durationText(static_cast<double>(bubble.durNs)));

    browser_->call(
        "Emulation.setEmulatedMedia",
        {{"features", QJsonArray{QJsonObject{{"name", "prefers-color-scheme"}, {"value", "dark"}}}}});
    QTRY_COMPARE(pixel(x, kRuler + 5).toStdString(), hexColorOf(inkOf(Work::Forward), Theme::Dark));
    browser_->call("Emulation.setEmulatedMedia", {{"features", QJsonArray()}});
  }

  void findsSpansAndTheStepOfAFinding() {
    open("slow.weft");
    const RunReader run(path("slow.weft"));
    search("update");
    const std::int64_t updates = number(run, "SELECT count(*) FROM spans WHERE name LIKE '%update%'");
    QCOMPARE(browser_->text("found"), QString("%1 found").arg(updates));
    browser_->press("Enter");
    VERIFY_CONTAINS(browser_->text("found"), " of " + std::to_string(updates));

    browser_->click("[data-move=all]");
    browser_->click("[data-window]");
    const std::int64_t typical = summarize(run).findings.at(0).step;
    QCOMPARE(window().length(), static_cast<double>(run.steps({typical, typical}).at(0).durNs()));
    browser_->move(onCanvas(500, 12));
    VERIFY_CONTAINS(browser_->tooltip(), "Step " + std::to_string(typical) + "\n");
  }

  void aTraceShowsItsStreamsAndFolds() {
    writeTracedRun(path("traced.weft"));
    open("traced.weft");
    const auto tooltipsAlong = [&](double x) {
      QString all;
      for (int y = 30; y < 290; y += 15) {
        browser_->move(onCanvas(x, y));
        all += browser_->tooltip() + "\n";
      }
      return all;
    };
    const QString early = tooltipsAlong(330);
    for (const char* part : {"gemm\n4.00 µs on rank 3\nkernel, in stream 7",
                             "ncclDevKernel_AllReduce\n4.00 µs on rank 900", "cudaLaunchKernel"})
      VERIFY_CONTAINS(early, part);
    VERIFY_CONTAINS(tooltipsAlong(700), "a buffer was full");
    const double height = browser_->value("document.getElementById('canvas').height").toDouble();
    browser_->click(onCanvas(30, kRuler + 10));
    QCOMPARE_LT(browser_->value("document.getElementById('canvas').height").toDouble(), height);
  }

  void namesStayText() {
    writeRunNamed(path("hostile.weft"), kHostileName);
    open("hostile.weft", {.baseline = path("hostile.weft")});
    browser_->move(onCanvas(500, kRuler + kPitch / 2));
    VERIFY_CONTAINS(browser_->tooltip(), "<b id=evil>&amp;</b></svg><script>");
    browser_->scrollTo("[data-tip*=evil]");
    browser_->move(browser_->cornerOf("[data-tip*=evil]") + QPointF(4, 4));
    VERIFY_CONTAINS(browser_->tooltip(), "<b id=evil>&amp;");
    QCOMPARE(browser_->value("document.querySelectorAll('#evil, script').length"), 1);
    QCOMPARE(browser_->value("document.title"), "hostile.weft → hostile.weft · Weft");
  }

  void aLargeRunKeepsItsOutlierAndOneStepWhole() {
    const bool full = qEnvironmentVariableIsSet("WEFT_FULL_TESTS");
    const int ranks = full ? 1024 : 64;
    writeSyntheticRun(path("large.weft"), {.dp = ranks / 8,
                                           .pp = 8,
                                           .microbatches = 16,
                                           .steps = 12,
                                           .kernelsPerAction = 20,
                                           .outlierStep = 1});
    open("large.weft");
    VERIFY_CONTAINS(browser_->text("coverage"), "every span of step");
    browser_->click("[data-move=all]");
    browser_->scrollTo("#canvas");
    const RunReader run(path("large.weft"));
    const std::string outlier =
        " FROM spans WHERE name = 'forward' AND step = 1 ORDER BY dur_ns DESC LIMIT 1";
    const auto middle =
        static_cast<double>(number(run, "SELECT start_ns + dur_ns / 2" + outlier) - run.info().startNs);
    browser_->move(onCanvas(xOf(middle), kRuler + 512 - 4));
    VERIFY_CONTAINS(browser_->tooltip(),
                    durationText(static_cast<double>(number(run, "SELECT dur_ns" + outlier))) + " on rank " +
                        std::to_string(ranks - 1));
  }
};

QTEST_GUILESS_MAIN(ReportBrowserTest)
#include "report_browser_test.moc"

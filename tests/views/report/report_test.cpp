#include "views/report/report.h"

#include <QStandardPaths>
#include <QTemporaryDir>
#include <QTest>
#include <QXmlStreamReader>
#include <set>

#include "profiler/analysis/summary.h"
#include "profiler/analysis/units.h"
#include "tests/support/programs.h"
#include "tests/support/tiny_job.h"
#include "tests/synthetic/synthetic_run.h"
#include "tests/views/hostile_run.h"

using namespace weft;

class ReportTest : public QObject {
  Q_OBJECT

  std::string path(const QString& name) const { return folder_.filePath(name).toStdString(); }
  std::string report(const QString& run, const QString& name, const ReportOptions& options = {}) const {
    writeReport(path(run), path(name), options);
    return readFile(path(name));
  }

  QTemporaryDir folder_;

private slots:
  void initTestCase() {
    writeSyntheticRun(path("slow.weft"), {.multiplexed = false});
    writeSyntheticRun(path("fast.weft"), {});
    writeRunNamed(path("hostile.weft"), kHostileName);
  }

  void holdsTheSummaryAndEveryView() {
    const Summary summary = summarize(RunReader(path("slow.weft")));
    for (const QString name : {"r.html", "r.SVG"}) {
      const std::string text = report("slow.weft", name);
      for (const std::string& part : {durationText(static_cast<double>(summary.stepNs.value())),
                                      percentText(summary.idleFraction.value()),
                                      summary.findings.at(0).title,
                                      {"After reordering"},
                                      {">pipeline<"},
                                      {">step 19"},
                                      {"Idle: pipeline"},
                                      {"<polyline"}})
        QVERIFY2(text.find(part) != std::string::npos, part.c_str());
      for (const char* outside : {"src=", "href=", "@import"})
        QCOMPARE(text.find(outside), std::string::npos);
    }
  }

  void showsTheChosenStepsAndBaseline() {
    const std::string text =
        report("fast.weft", "r.html", {.firstStep = 4, .lastStep = 5, .baseline = path("slow.weft")});
    QVERIFY(text.find("mean of steps 4–5") != std::string::npos);
    QVERIFY(text.find("as fast") != std::string::npos);
    QCOMPARE(text.find("step 19, microbatch"), std::string::npos);
  }

  void namesStayTextInSvg() {
    QXmlStreamReader xml(
        QByteArray::fromStdString(report("hostile.weft", "h.svg", {.baseline = path("hostile.weft")})));
    const std::set<QString> drawing{"svg",  "defs",     "pattern", "path", "g",
                                    "rect", "polyline", "text",    "title"};
    QString text;
    while (!xml.atEnd()) {
      xml.readNext();
      if (xml.isStartElement()) QVERIFY(drawing.contains(xml.name().toString()));
      if (xml.isCharacters()) text += xml.text();
    }
    QVERIFY2(!xml.hasError(), qPrintable(xml.errorString()));
    QVERIFY(text.contains("<b id=evil>&amp;</b>"));
  }

  void namesStayTextInHtml() {
    const QString html = QString::fromStdString(report("hostile.weft", "h.html"));
    QCOMPARE(html.count("<script"), 1);
    QVERIFY(!html.contains("<b id") && !html.contains("\"'>") && !html.contains('\x01'));
    QVERIFY(html.contains("&lt;b id=evil&gt;&amp;amp;"));
  }

  void aBrowserShowsTooltipsAsText() {
    const QString chromium = QStandardPaths::findExecutable("chromium");
    if (chromium.isEmpty()) QSKIP("Chromium is not installed");
    writeFile(path("pointed.html"), report("hostile.weft", "h.html") + R"(<script>
      const span = document.querySelector('[data-tip*="on rank 1"]');
      span.scrollIntoView();
      const box = span.getBoundingClientRect();
      document.elementFromPoint(box.x + 9, box.y + 3).dispatchEvent(new PointerEvent('pointermove', {bubbles: true}));
      const shown = !tip.hidden && tip.textContent.includes('<b id=evil>&amp;');
      document.title += ` [${shown}, ${document.querySelectorAll('b').length} bold]`;
      </script>)");
    const ProgramResult page =
        RunningProgram(chromium.toStdString(),
                       {"--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
                        "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=" + path("profile"),
                        "--dump-dom", "file://" + path("pointed.html")})
            .wait();
    VERIFY_CONTAINS(page.out.section("<style>", 0, 0), "<title>hostile.weft · Weft [true, 0 bold]</title>");
  }

  void sizeIsBounded() {
    const bool full = qEnvironmentVariableIsSet("WEFT_FULL_TESTS");
    writeSyntheticRun(path("large.weft"), {.dp = full ? 128 : 16, .pp = 8, .microbatches = 16, .steps = 12});
    writeRunNamed(path("wordy.weft"), std::string(3'000'000, '"'));
    for (const QString run : {"large.weft", "wordy.weft"})
      for (const QString name : {"r.html", "r.svg"})
        QCOMPARE_LT(report(run, name, {.firstStep = 0}).size(), 10'000'000U);
  }

  void aRunWithNothingInItSaysSo() {
    RunWriter(path("empty.weft"), {.ranks = 2}).finish(RunState::Failed, "Rank 1 was killed.");
    for (const QString name : {"r.html", "r.svg"}) {
      VERIFY_CONTAINS(report("empty.weft", name), "Rank 1 was killed.");
      VERIFY_CONTAINS(report("empty.weft", name), "This run recorded no spans");
    }
  }

  void aRefusalLeavesTheOldFileAlone() {
    writeFile(path("old.html"), "old");
    QVERIFY_THROWS_EXCEPTION(std::invalid_argument, report("missing.weft", "old.html"));
    QVERIFY_THROWS_EXCEPTION(std::invalid_argument, report("fast.weft", "old.html", {.firstStep = 99}));
    QVERIFY_THROWS_EXCEPTION(std::invalid_argument, report("fast.weft", "old.docx"));
    QVERIFY_THROWS_EXCEPTION(std::invalid_argument, report("fast.weft", "absent/r.html"));
    QCOMPARE(readFile(path("old.html")), "old");
  }
};

QTEST_GUILESS_MAIN(ReportTest)
#include "report_test.moc"

// Tunes the example job in the real window, as docs/tuning.md tells it, and takes that page's pictures.
// tests/views/tuning_pictures runs it.
#include <fmt/core.h>

#include <QDir>
#include <QTextBrowser>
#include <QTreeWidget>

#include "profiler/analysis/comparison.h"
#include "tests/views/qt/window_driver.h"
#include "views/qt/job_panel.h"

using namespace weft;

#define AWAIT(condition) QTRY_VERIFY_WITH_TIMEOUT(condition, 180000)

namespace {

/// Live views are read again once a second.
constexpr int kSettleMs = 2500;

void clickLink(QTextBrowser& page, const QString& text) {
  QTextCursor found = page.document()->find(text);
  if (found.isNull()) throw std::runtime_error("There is no link " + text.toStdString());
  found.setPosition(found.selectionStart() + 2);
  page.setTextCursor(found);
  QTest::mouseClick(page.viewport(), Qt::LeftButton, {}, page.cursorRect(found).center());
}

}  // namespace

class TuningWalk : public QObject {
  Q_OBJECT

private slots:
  void walk() {
    const QTemporaryDir scratch;
    const std::filesystem::path runs = scratch.path().toStdString();
    WindowDriver app({.runsFolder = runs, .workers = {builtProgram("weft-worker")}});
    const auto state = [&]() -> const ControllerState& { return app.window.findChild<JobPanel*>()->state(); };
    const auto hasReached = [&](std::size_t run, int step) {
      return state().runs.size() > run && state().runs[run].status.nextStep >= step;
    };
    const auto picture = [&](const QString& name, const QWidget* part) {
      QTest::qWait(kSettleMs);
      const QRect area(part->mapTo(&app.window, QPoint()), part->size());
      const QImage image = app.window.grab(area).toImage().convertToFormat(QImage::Format_RGB888);
      QVERIFY(image.save(QDir(WEFT_SOURCE_DIR "/docs/images").filePath("tuning-" + name + ".png"), "PNG", 0));
    };

    app.window.resize(1400, 780);
    app.window.openJob(loadJobSource(WEFT_SOURCE_DIR "/resources/examples/stamps.toml",
                                     {"layout.encoder.placement=first-stage"}));
    app.click("startButton");
    AWAIT(hasReached(0, 15));
    app.click("stopButton");
    AWAIT(app.enabled("startButton"));
    app.show("overview");
    picture("finding", app.window.centralWidget());
    auto* findings = app.find<QTextBrowser>("findings");
    fmt::print("{}\n", findings->toPlainText().toStdString());

    clickLink(*findings, "Try layout.encoder.placement");
    app.click("keepButton");
    app.type("layout.pp", "1");
    app.type("layout.dp", "2");
    app.show("job");
    picture("edit", app.window.centralWidget());

    app.type("trialSteps", "13\r");
    app.click("trialButton");
    AWAIT(state().runs.size() == 4 && app.enabled("startButton"));
    QTest::keyClick(&app.window, Qt::Key_Backslash, Qt::ControlModifier);
    app.show("comparison");
    const std::size_t best =
        compareRuns(RunReader(state().runs[2].file), RunReader(state().runs[3].file)).speedup > 1 ? 3 : 2;
    if (best == 2) QTest::keyClick(app.find("afterRun"), Qt::Key_Up);
    picture("compare", app.find("comparisonDock"));
    fmt::print("{}{}", app.chartText("comparison"), app.chartText("differences"));

    app.show("history");
    auto* history = app.find<QTreeWidget>("history");
    AWAIT(history->topLevelItemCount() == 4);
    QTest::mouseClick(history->viewport(), Qt::LeftButton, {},
                      history->visualItemRect(history->topLevelItem(best == 3 ? 0 : 1)).center());
    app.click("useLayoutButton");
    app.click("relaunchButton");
    AWAIT(hasReached(4, 26));
    app.click("stopButton");
    AWAIT(app.enabled("startButton"));

    const ProgramResult report = runWeft(
        {"report", state().runs[best].file, "--baseline", state().runs[1].file, "-o", runs / "tuning.html"});
    QVERIFY2(report.status == 0, qPrintable(report.err));
  }
};

int main(int argc, char** argv) { return runWindowTest<TuningWalk>(argc, argv); }
#include "tuning_walk.moc"

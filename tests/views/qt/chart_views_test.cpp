#include <fmt/core.h>

#include <QComboBox>
#include <QJsonObject>
#include <QSpinBox>
#include <semaphore>
#include <thread>

#include "tests/synthetic/scratch.h"
#include "tests/views/hostile_run.h"
#include "tests/views/qt/window_driver.h"
#include "tests/views/sampled_run.h"
#include "tests/views/traced_run.h"
#include "views/qt/balance_view.h"
#include "views/qt/curves_view.h"
#include "views/qt/memory_view.h"
#include "views/qt/pipeline_view.h"
#include "views/qt/table_widget.h"
#include "views/qt/traffic_view.h"
#include "views/scene/figures.h"

using namespace weft;

namespace {

/// One view of a run, used through mouse and key events.
template <typename View>
class Host {
public:
  explicit Host(const std::filesystem::path& file) : file_(file) {
    context.open(file);
    view.resize(1400, 760);
    view.show();
    view.activateWindow();
    if (!QTest::qWaitForWindowExposed(&view) ||
        !QTest::qWaitFor([this] { return context.outline() != nullptr; }, 60000))
      throw std::runtime_error("The run did not appear.");
    settle();
  }

  void settle() {
    QApplication::processEvents();  // A chart passes its clicks on through the event loop.
    if (!QTest::qWaitFor([this] { return !view.busy(); }, 60000))
      throw std::runtime_error("The view stays busy.");
  }

  template <typename Widget = ChartWidget>
  Widget* find(const char* name) const {
    auto* found = view.template findChild<Widget*>(name);
    if (found == nullptr) throw std::runtime_error(std::string("There is no widget named ") + name);
    return found;
  }
  const Scene& scene(const char* chart) const { return find(chart)->view().scene(); }
  std::string text(const char* chart) const { return textOf(scene(chart)); }

  /// The widest area whose tooltip holds `part`.
  HitArea hit(const char* chart, const std::string& part) const {
    std::optional<HitArea> widest;
    for (const HitArea& area : scene(chart).hits)
      if (area.tooltip && area.tooltip().find(part) != std::string::npos &&
          (!widest || area.box.width > widest->box.width))
        widest = area;
    if (!widest) throw std::runtime_error("No tooltip says " + part);
    return *widest;
  }
  /// Points at it, and reads the tooltip that appears.
  std::string hover(const char* chart, const std::string& part) {
    const QPoint at = pixelAt(hit(chart, part).box.center());
    QMouseEvent move(QEvent::MouseMove, at, find(chart)->mapToGlobal(at), Qt::NoButton, {}, {});
    QApplication::sendEvent(find(chart), &move);
    return textOf(find(chart)->view().overlay());
  }
  void click(const char* chart, const std::string& part, Qt::KeyboardModifiers keys = {}) {
    QTest::mouseClick(find(chart), Qt::LeftButton, keys, pixelAt(hit(chart, part).box.center()));
    settle();
  }
  void drag(const char* chart, Point from, Point to, Qt::KeyboardModifiers keys) {
    QTest::mousePress(find(chart), Qt::LeftButton, keys, pixelAt(from));
    QMouseEvent move(QEvent::MouseMove, pixelAt(to), pixelAt(to), Qt::NoButton, Qt::LeftButton, keys);
    QApplication::sendEvent(find(chart), &move);
    QTest::mouseRelease(find(chart), Qt::LeftButton, keys, pixelAt(to));
    settle();
  }
  void press(const char* widget, Qt::Key key) {
    QTest::keyClick(find<QWidget>(widget), key);
    settle();
  }

  /// What `weft query` says.
  double number(const std::string& sql) const { return queryNumbers(file_, sql).at(0); }
  std::int64_t whole(const std::string& sql) const { return std::llround(number(sql)); }
  const Selection& selection() const { return context.selection(); }

  RunContext context{Renderer::Raster};
  View view{context};

private:
  std::string file_;
};

}  // namespace

class ChartViewsTest : public QObject {
  Q_OBJECT
  Scratch folder_;
  /// 4 replicas of 2 stages on 2 nodes with rank 5 slow, and 32 of 4 with rank 77 slow.
  std::filesystem::path small_ = folder_ / "small.weft", large_ = folder_ / "large.weft";

private slots:
  void initTestCase() {
    writeSampledRun(small_, {.dp = 4, .pp = 2, .steps = 12, .slowRank = 5}, 4);
    writeSampledRun(large_, {.dp = 32, .pp = 4, .steps = 3, .slowRank = 77});
  }

  void aBubbleSaysWhatItWaitedFor() {
    Host<PipelineView> app(small_);
    VERIFY_CONTAINS(app.text("pipeline"),
                    "Step 11\n" + durationText(app.number("SELECT dur_ns FROM steps WHERE step = 11")));
    VERIFY_CONTAINS(
        app.text("pipeline"),
        "idle for " + durationText(app.number("SELECT sum(dur_ns) / 8 FROM idle WHERE step = 11")));
    app.click("pipeline", "on rank 1\nwaited for rank 5");
    QCOMPARE(app.selection().ranks, std::vector{1});
    const TimeRange time = app.selection().time.value();
    const std::string bubble =
        fmt::format("FROM idle WHERE rank = 1 AND peer = 5 AND start_ns = {}", time.startNs);
    VERIFY_CONTAINS(app.text("pipeline"),
                    "Rank 1 was idle for " + durationText(app.number("SELECT dur_ns " + bubble)));
    const QJsonObject blocker =
        queryRun(
            small_,
            fmt::format("SELECT name, microbatch, min(start_ns + dur_ns, {1}) - max(start_ns, {0}) AS ns "
                        "FROM spans WHERE rank = 5 AND category = 'compute' ORDER BY ns DESC LIMIT 1",
                        time.startNs, time.endNs))[0]
            .toObject();
    VERIFY_CONTAINS(
        app.text("pipeline"),
        fmt::format("rank 5, which meanwhile ran {} {} ({})", blocker["name"].toString().toStdString(),
                    blocker["microbatch"].toInt(), durationText(blocker["ns"].toDouble())));
    QVERIFY(std::ranges::count(app.scene("pipeline").lines, Ink::Critical, &Polyline::ink) == 1);
    app.press("pipeline", Qt::Key_Escape);
    VERIFY_CONTAINS(app.text("pipeline"), "On average these ranks");
  }

  void aMicrobatchIsFollowedThroughItsRanks() {
    Host<PipelineView> app(large_);
    // The pipeline of the slow rank is the one on show.
    VERIFY_CONTAINS(app.text("pipeline"), "4 of 32 pipelines");
    VERIFY_CONTAINS(app.text("pipeline"), "rank 77\n");
    app.click("pipeline", "Pipeline of replica 3\n");
    QCOMPARE(app.selection().ranks, (std::vector{3, 35, 67, 99}));
    app.press("pipeline", Qt::Key_BracketLeft);
    for (int presses = 0; presses < 3; ++presses) app.press("pipeline", Qt::Key_Period);
    QVERIFY(app.selection().microbatch == 2 && app.selection().steps == (StepRange{1, 1}));
    const std::string passes =
        "FROM spans WHERE step = 1 AND microbatch = 2 AND rank % 32 = 3 AND name IN ('forward', 'backward')";
    VERIFY_CONTAINS(app.text("pipeline"),
                    "Microbatch 2 of replica 3 took " +
                        durationText(app.number("SELECT max(start_ns + dur_ns) - min(start_ns) " + passes)));
    VERIFY_CONTAINS(
        app.text("pipeline"),
        durationText(app.number("SELECT sum(dur_ns) " + passes + " AND name = 'forward'")) + " forward");
    // Its media went to the next replica, which is on another page.
    VERIFY_CONTAINS(app.text("pipeline"), "encoded on rank");
    VERIFY_CONTAINS(app.text("pipeline"), "rank 68\n");
    const auto isBright = [](Ink ink) {
      return [ink](const Shape& shape) {
        return shape.ink == ink && shape.opacity == 1 && shape.box.height > 12;
      };
    };
    QCOMPARE(std::ranges::count_if(app.scene("pipeline").shapes, isBright(Ink::Blue)), 4);
    QCOMPARE(std::ranges::count(app.scene("pipeline").lines, 1.0F, &Polyline::opacity), 6);

    app.click("pipeline", "backward 5\n");
    QCOMPARE(app.selection().microbatch, 5);
    QCOMPARE(app.find<QSpinBox>("pipelineMicrobatch")->value(), 5);
    app.click("pipeline", "Idle: pipeline fill");
    QVERIFY(!app.selection().microbatch);
  }

  void balanceDrillsDownToSamples() {
    Host<BalanceView> app(small_);
    VERIFY_CONTAINS(
        app.hover("balanceMap", "Rank 6, step 4\n"),
        fmt::format(
            "{:.2f}× the step's mean",
            app.number(
                "SELECT 8 * total(cost) FILTER (WHERE rank = 6) / total(cost) FROM loads WHERE step = 4")));
    app.click("balanceMap", "Rank 6, step 4\n");
    QCOMPARE(app.selection(), (Selection{StepRange{4, 4}, {6}}));
    for (const auto& [order, column] : {std::pair{"before", "cost_before"}, {"after", "cost"}})
      VERIFY_CONTAINS(
          app.hover("balance", fmt::format("Rank 6, {}", order)),
          "vision: " +
              flopsText(app.number(fmt::format(
                  "SELECT sum({}) FROM loads WHERE step = 4 AND rank = 6 AND part = 'vision'", column))));

    const std::string own =
        "FROM samples WHERE step = 4 AND iif(part = 'llm', rank = 2, 6 BETWEEN rank AND rank + ranks - 1)";
    auto* table = app.find<TableWidget>("samples");
    QCOMPARE(table->model()->rowCount(), app.whole("SELECT count(*) " + own));
    QCOMPARE(table->model()->index(0, 3).data().toLongLong(), app.whole("SELECT max(cost) / 1e6 " + own));

    app.press("balance", Qt::Key_Escape);
    VERIFY_CONTAINS(app.text("lengths"), "threshold 1500\n");
    const std::string bin =
        "FROM samples WHERE step = 11 AND part = 'vision' AND length BETWEEN 1501 AND 1722";
    VERIFY_CONTAINS(app.hover("lengths", "vision: 1501–1722"),
                    fmt::format("{0} of 64 inputs, {0} split", app.whole("SELECT count(*) " + bin)));
    app.click("lengths", "vision: 1501–1722");
    QCOMPARE(table->model()->rowCount(), app.whole("SELECT count(*) " + bin));
    const auto costliest = [&](const char* column) {
      return app.whole(fmt::format("SELECT {} {} ORDER BY cost DESC", column, bin));
    };
    QCOMPARE(table->model()->index(0, 0).data().toString().toStdString(),
             fmt::format("日本 <b>.jsonl:{}", costliest("line")));

    std::string revealed;
    connect(&app.context, &RunContext::revealRequested,
            [&revealed](const Pick& pick) { revealed = pick.view; });
    const QPoint row = table->visualRect(table->model()->index(0, 0)).center();
    QTest::mouseClick(table->viewport(), Qt::LeftButton, {}, row);
    QTest::mouseDClick(table->viewport(), Qt::LeftButton, {}, row);
    QTest::mouseRelease(table->viewport(), Qt::LeftButton, {}, row);
    QVERIFY(revealed == "pipeline" && app.selection().microbatch == costliest("microbatch"));
  }

  void aHeatMapShowsTheSlowRankAndZoomsToADraggedBox() {
    Host<BalanceView> app(large_);
    for (int presses = 0; presses < 2; ++presses) app.press("balanceBurden", Qt::Key_Down);
    const HitArea slow = app.hit("balanceMap", "Rank 77, step 1\n");
    VERIFY_CONTAINS(
        slow.tooltip(),
        durationText(app.number("SELECT compute_ns FROM rank_steps WHERE step = 1 AND rank = 77")));
    QCOMPARE(shapeAt(app.scene("balanceMap"), slow.box.center()).ink, Ink::Heat8);
    const Point middle = slow.box.center();
    app.drag("balanceMap", {middle.x - 9, middle.y - 20}, {middle.x + 9, middle.y + 20}, Qt::ShiftModifier);
    const Selection chosen = app.selection();
    QVERIFY(chosen.steps == (StepRange{1, 1}) && chosen.includesRank(77) && chosen.ranks.size() < 32);
    QCOMPARE(hitsSaying(app.scene("balance"), "after reordering").size(), chosen.ranks.size());
  }

  void trafficIsSplitByKindAndNode() {
    Host<TrafficView> app(small_);
    app.context.select({StepRange{2, 5}});
    app.settle();
    const std::string sent = "SELECT sum(bytes) / 4.0 FROM transfers WHERE step BETWEEN 2 AND 5 AND ";
    VERIFY_CONTAINS(app.hover("traffic", "rank 1 → rank 5"),
                    bytesText(app.number(sent + "kind = 'reshard' AND src_rank = 1 AND dst_rank = 5")));
    VERIFY_CONTAINS(app.hover("trafficTable", "all kinds, across"),
                    bytesText(app.number(sent + "src_rank / 4 <> dst_rank / 4")));
    VERIFY_CONTAINS(
        app.hover("trafficTable", "all kinds\n"),
        durationText(app.number(
            "SELECT sum(dur_ns) / 32.0 FROM idle WHERE cause = 'transfer' AND step BETWEEN 2 AND 5")) +
            " exposed");
    // The synthetic link carries 4 MiB in 100 µs.
    VERIFY_CONTAINS(app.hover("trafficTable", "pipeline, across"),
                    "bandwidth " + bytesText(4 * 1024 * 1024 / 100e-6) + "/s");

    app.click("trafficTable", "pipeline\n");
    QCOMPARE(app.find<QComboBox>("trafficKind")->currentText(), "pipeline");
    for (int presses = 0; presses < 2; ++presses) app.press("trafficMeasure", Qt::Key_Down);
    VERIFY_CONTAINS(
        app.hit("traffic", "rank 4 → rank 0").tooltip(),
        durationText(app.number("SELECT sum(exposed_ns) / 4.0 FROM exchanges WHERE step BETWEEN 2 AND 5 AND "
                                "kind = 'pipeline' AND src_rank = 4 AND dst_rank = 0")) +
            " exposed");
    app.click("traffic", "rank 4 → rank 0");
    QCOMPARE(app.selection().ranks, (std::vector{0, 4}));
    app.press("trafficScope", Qt::Key_Down);
    VERIFY_CONTAINS(app.text("traffic"), "No traffic of pipeline, inside nodes");
    QVERIFY(!app.find("trafficDetail")->isVisible());
  }

  void aBlockOfTrafficOpensRankByRank() {
    Host<TrafficView> app(large_);
    app.click("trafficTable", "pipeline\n");
    const std::string sent = "SELECT sum(bytes) FROM transfers WHERE step = 2 AND kind = 'pipeline' AND ";
    VERIFY_CONTAINS(app.hit("traffic", "ranks 44–45 → ranks 76–77").tooltip(),
                    bytesText(app.number(sent + "src_rank IN (44, 45) AND dst_rank IN (76, 77)")));
    app.click("traffic", "ranks 44–45 → ranks 76–77");
    VERIFY_CONTAINS(app.hover("trafficDetail", "rank 45 → rank 77"),
                    bytesText(app.number(sent + "src_rank = 45 AND dst_rank = 77")));
  }

  void memoryFollowsTheSelectedStepsAndRanks() {
    Host<MemoryView> app(small_);
    const auto peak = [&app](const std::string& where) {
      return bytesText(
          app.number("SELECT max(value) FROM counters WHERE name = 'memory.peak_bytes' AND " + where));
    };
    VERIFY_CONTAINS(app.hover("memory", "Rank 6:"), "Rank 6: " + peak("rank = 6"));
    VERIFY_CONTAINS(app.text("memory"), "the device holds 48.0 GiB");
    VERIFY_CONTAINS(app.hover("memoryHistory", "Step 3\n"), peak("step = 3"));
    app.click("memoryHistory", "Step 3\n");
    app.click("memory", "Rank 6:");
    QCOMPARE(app.selection(), (Selection{StepRange{3, 3}, {6}}));
    VERIFY_CONTAINS(app.hover("memory", "Rank 6:"), "Rank 6: " + peak("rank = 6 AND step = 3"));
    VERIFY_CONTAINS(
        app.hover("memory", "Rank 6:"),
        "up to " + bytesText(app.number("SELECT value FROM counters WHERE name = 'memory.encoder_peak_bytes' "
                                        "AND rank = 6 AND step = 3")));
    VERIFY_CONTAINS(app.hover("memoryHistory", "Step 9\n"), peak("step = 9 AND rank = 6") + " on rank 6");
    app.click("memory", "Rank 1:", Qt::ControlModifier);
    QCOMPARE(app.selection().ranks, (std::vector{1, 6}));
  }

  void curvesReadOutTheDraggedSteps() {
    Host<CurvesView> app(small_);
    VERIFY_CONTAINS(app.hover("curves", "Step 4\n"),
                    "Gradient norm: " + numberText(app.number("SELECT grad_norm FROM steps WHERE step = 4")));
    app.drag("curves", app.hit("curves", "Step 2\n").box.center(), app.hit("curves", "Step 6\n").box.center(),
             Qt::ShiftModifier);
    QCOMPARE(app.selection().steps, (StepRange{2, 6}));
    VERIFY_CONTAINS(app.text("curves"),
                    "mean " +
                        numberText(app.number("SELECT avg(loss) FROM steps WHERE step BETWEEN 2 AND 6")) +
                        " in steps 2–6");
    app.press("curve4", Qt::Key_Space);
    VERIFY_CONTAINS(app.text("curves"),
                    "Step time\nmean " +
                        durationText(app.number("SELECT avg(dur_ns) FROM steps WHERE step BETWEEN 2 AND 6")));
    app.press("curveSmoothing", Qt::Key_Down);
    const std::vector<Polyline>& lines = app.scene("curves").lines;
    // The average of a falling loss lags above it.
    QVERIFY(lines.size() == 8 && lines[1].points.back().y < lines[0].points.back().y);
    app.press("curves", Qt::Key_W);
    QVERIFY(app.find("curves")->view().window().length() < 11);
  }

  void viewsGrowWithALiveRun() {
    const std::filesystem::path file = folder_ / "live.weft";
    std::binary_semaphore paused(0), resumed(0);
    const std::jthread trainer([&](const std::stop_token& stop) {
      writeSampledRun(file, {.steps = 6}, 8, [&](std::int64_t step) {
        if (step != 2) return;
        paused.release();
        while (!stop.stop_requested() && !resumed.try_acquire_for(std::chrono::milliseconds(20))) {
        }
      });
    });
    paused.acquire();
    Host<PipelineView> pipeline(file);
    Host<BalanceView> balance(file);
    Host<TrafficView> traffic(file);
    Host<MemoryView> memory(file);
    Host<CurvesView> curves(file);
    const auto show = [&](int last) {
      const auto says = [](const std::string& text, const std::string& part) {
        return text.find(part) != std::string::npos;
      };
      const std::string both = stepsText({last - 1, last});
      return says(pipeline.text("pipeline"), fmt::format("Step {}\n", last)) &&
             says(balance.text("balance"), both) && says(balance.text("lengths"), both) &&
             std::ssize(hitsSaying(balance.scene("balanceMap"), "Rank 0")) == last + 1 &&
             says(traffic.text("traffic"), both) &&
             says(memory.text("memoryHistory"), stepsText({0, last})) &&
             says(curves.text("curves"), fmt::format("in step {}\n", last));
    };
    QVERIFY(show(2));
    resumed.release();
    QTRY_VERIFY_WITH_TIMEOUT(show(5), 60000);
  }

  void runsWithoutTheDataSayWhy() {
    const std::string trace = writeTracedRun(folder_ / "trace.weft"), odd = folder_ / "odd.weft";
    writeRunNamed(odd, kHostileName);
    VERIFY_CONTAINS(Host<PipelineView>(trace).text("pipeline"), "No pipeline schedule");
    VERIFY_CONTAINS(Host<MemoryView>(odd).text("memory"), "No memory figures");
    VERIFY_CONTAINS(Host<BalanceView>(odd).text("lengths"), "No samples to show");
    VERIFY_CONTAINS(Host<CurvesView>(trace).text("curves"), "Step time");
    VERIFY_CONTAINS(Host<TrafficView>(odd).text("trafficTable"), "\"'><b id=evil>");
  }
};

int main(int argc, char** argv) { return runWindowTest<ChartViewsTest>(argc, argv); }
#include "chart_views_test.moc"

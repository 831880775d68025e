#include <QTemporaryDir>
#include <QTest>
#include <cmath>
#include <set>

#include "tests/support/programs.h"
#include "tests/synthetic/synthetic_run.h"
#include "tests/views/scene_reading.h"
#include "tests/views/traced_run.h"
#include "views/scene/activities.h"
#include "views/scene/breakdown_chart.h"
#include "views/scene/curves_chart.h"
#include "views/scene/figures.h"
#include "views/scene/timeline_chart.h"
#include "views/scene/timeline_layout.h"

using namespace weft;

namespace {

constexpr Size kSize{1200, 360};

class DrawnRun {
public:
  explicit DrawnRun(const SyntheticJob& job) : run(written(job)), outline(outlineOf(run)) {}

  DrawnRun() : run(writeTracedRun(folder_.filePath("run.weft").toStdString())), outline(outlineOf(run)) {}

  Scene draw(const Viewport& viewport) {
    chart_ = timelineChart(outline, run.timeline(timelineQueryFor(*outline, viewport, 0.5)));
    return chart_->draw(viewport);
  }

private:
  std::string written(const SyntheticJob& job) const {
    const std::string path = folder_.filePath("run.weft").toStdString();
    writeSyntheticRun(path, job);
    return path;
  }

  QTemporaryDir folder_;
  ChartPtr chart_;

public:
  RunReader run;
  std::shared_ptr<const RunOutline> outline;
};

}  // namespace

class TimelineSceneTest : public QObject {
  Q_OBJECT
private slots:
  void workLiesAtItsTimeWithItsMicrobatch() {
    DrawnRun drawn({.steps = 3});
    const Viewport viewport{kSize, drawn.outline->windowOf({1, 1}).value()};
    const Scene scene = drawn.draw(viewport);
    const Scale scale = across(scene.plot, viewport.window);
    int checked = 0;
    for (const SpanRow& span :
         drawn.run.spans(1, drawn.outline->steps[1].startNs, drawn.outline->steps[1].endNs)) {
      if (span.step != 1 || (span.name != "forward" && span.name != "backward")) continue;
      const Point middle{scale(drawn.outline->onAxis(span.startNs + span.durNs / 2)),
                         TimelineLayout(*drawn.outline, viewport).rowOf(1).center().y};
      QCOMPARE(shapeAt(scene, middle).ink, inkOf(workNamed(span.name)));
      VERIFY_CONTAINS(scene.hitAt(middle)->tooltip(),
                      "step 1, microbatch " + std::to_string(span.microbatch));
      QVERIFY(std::ranges::any_of(scene.labels, [&](const Label& label) {
        return label.text == std::to_string(span.microbatch) && scene.hitAt(middle)->box.contains(label.at);
      }));
      ++checked;
    }
    QCOMPARE(checked, 16);
  }

  void bubblesAreMarkedByCause() {
    DrawnRun drawn({.pp = 4, .steps = 3, .multiplexed = false});
    const Viewport viewport{kSize, drawn.outline->windowOf({1, 1}).value()};
    const Scene scene = drawn.draw(viewport);
    const Scale scale = across(scene.plot, viewport.window);
    int checked = 0;
    for (const IdleRow& idle : drawn.run.idle({1, 1})) {
      if (static_cast<double>(idle.durNs) < viewport.window.length() / 100) continue;
      const Point middle{scale(drawn.outline->onAxis(idle.startNs + idle.durNs / 2)),
                         TimelineLayout(*drawn.outline, viewport).rowOf(idle.rank).center().y};
      QCOMPARE(shapeAt(scene, middle).fill, Fill::Hatched);
      QCOMPARE(shapeAt(scene, middle).ink, inkOf(idle.cause));
      VERIFY_CONTAINS(scene.hitAt(middle)->tooltip(), describe(idle.cause));
      VERIFY_CONTAINS(textOf(scene), describe(idle.cause));
      ++checked;
    }
    QVERIFY(checked >= 4);
  }

  void aWaitInsideAnActionHidesItsLabel() {
    const auto outline = std::make_shared<RunOutline>(RunOutline{.info = {{.ranks = 1}, RunState::Finished}});
    outline->info.spans = 1;
    const auto row = [](TrackKind kind, std::int64_t startNs, std::int64_t endNs, NameId name) {
      return TimelineRow{
          .kind = kind,
          .slices = {{.startNs = startNs, .endNs = endNs, .longest = {.name = name, .microbatch = 77}}}};
    };
    const auto labels = [&](std::int64_t waitEndNs) {
      const Timeline spans{
          .rows = {row(TrackKind::Main, 0, 1000, NameId{1}), row(TrackKind::Idle, 100, waitEndNs, NameId{2})},
          .names = {{NameId{0}, ""}, {NameId{1}, "forward"}, {NameId{2}, "transfer"}}};
      return std::ranges::count(timelineChart(outline, spans)->draw({kSize, {0, 1000}}).labels, "77",
                                &Label::text);
    };
    QCOMPARE(labels(200), 1);
    QCOMPARE(labels(900), 0);
  }

  void manyRanksFitAndStretch() {
    DrawnRun drawn({.dp = 16, .pp = 8, .steps = 2});
    Viewport viewport{kSize, drawn.outline->domain().latest};
    const Scene all = drawn.draw(viewport);
    QCOMPARE(all.scrollRange, 0);
    QVERIFY(!hitsSaying(all, "on rank 0\n").empty() && !hitsSaying(all, "on rank 127\n").empty());

    viewport.rowZoom = 10;
    viewport.scroll = drawn.draw(viewport).scrollRange;
    const Scene last = drawn.draw(viewport);
    VERIFY_CONTAINS(textOf(last), "rank 127");
    QVERIFY(hitsSaying(last, "on rank 0\n").empty());
    for (const HitArea& hit : hitsSaying(last, "on rank")) QVERIFY(last.plot.contains(hit.box.center()));

    const Scene grouped = drawn.draw({{600, 150}, viewport.window});
    QVERIFY(std::ranges::count(grouped.shapes, inkOf(Work::Backward), &Shape::ink) > 32);
  }

  void zoomedOutCostFollowsPixelsAndAnOutlierShows() {
    DrawnRun drawn({.steps = 400, .outlierStep = 234});
    const Scene scene = drawn.draw({kSize, drawn.outline->domain().whole});
    QVERIFY(scene.shapes.size() < 8 * static_cast<std::size_t>(kSize.width));
    QVERIFY(std::ranges::any_of(hitsSaying(scene, "on rank 1\nstep 234"),
                                [](const HitArea& hit) { return hit.tooltip().starts_with("forward"); }));
  }

  void streamsAndOverlappingKernelsGetRowsOfTheirOwn() {
    DrawnRun drawn;
    const Scene scene = drawn.draw({kSize, drawn.outline->domain().whole});
    std::set<float> tops;
    for (const auto& [name, work] : {std::pair{"gemm", Work::Compute},
                                     {"softmax", Work::Compute},
                                     {"ncclDevKernel_AllReduce", Work::Communication},
                                     {"cudaLaunchKernel", Work::HostCall}}) {
      const HitArea hit = hitsSaying(scene, name + std::string("\n")).at(0);
      QCOMPARE(shapeAt(scene, hit.box.center()).ink, inkOf(work));
      VERIFY_CONTAINS(scene.hitAt(hit.box.center())->tooltip(), name);
      tops.insert(hit.box.y);
    }
    QCOMPARE(tops.size(), 4);
    VERIFY_CONTAINS(textOf(scene), "stream 20");
  }

  void absentRanksTakeNoRoom() {
    DrawnRun drawn;
    const Scene scene = drawn.draw({kSize, drawn.outline->domain().whole});
    VERIFY_CONTAINS(textOf(scene), "rank 3\nrank 900\n");
    QVERIFY(hitsSaying(scene, "on rank 900\n").at(0).box.height > kFontPixels);
    const Summary summary = summarize(drawn.run);
    QCOMPARE(keyFigures(summary).back().value, "2");
    const ChartPtr breakdown = breakdownChart(summary.breakdown);
    VERIFY_CONTAINS(textOf(breakdown->drawAtWidth(900)), "rank 900");
  }

  void lostRecordsAreUnknownAndFiguresAreNotMadeUp() {
    DrawnRun drawn;
    const Scene scene = drawn.draw({kSize, drawn.outline->domain().whole});
    const Box lost = hitsSaying(scene, "Records lost\na buffer was full").at(0).box;
    QCOMPARE(shapeAt(scene, {lost.center().x, lost.bottom() - 2}).fill, Fill::Hatched);
    QVERIFY(hitsSaying(scene, "tokens").empty());
    const ChartPtr curves = curvesChart({titledCurvesOf(drawn.run)});
    VERIFY_CONTAINS(textOf(curves->drawAtWidth(900)), "Step time");
  }

  void aWindowSelectsItsStepsWithoutSlivers() {
    RunOutline outline{.steps = {{5, 0, 100}, {6, 100, 200}, {7, 200, 300}}};
    QCOMPARE(outline.stepsIn({95, 205}), StepRange(6, 6));
    QCOMPARE(outline.stepsIn({50, 300}), StepRange(5, 7));
    QCOMPARE(outline.stepsIn({101, 102}), StepRange(6, 6));
    QVERIFY(!outline.stepsIn({300, 400}));
    QVERIFY(!outline.windowOf({8, 9}));
  }
};

QTEST_APPLESS_MAIN(TimelineSceneTest)
#include "timeline_scene_test.moc"

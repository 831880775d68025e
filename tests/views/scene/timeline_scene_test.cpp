#include <QTemporaryDir>
#include <QTest>
#include <cmath>
#include <set>

#include "tests/support/programs.h"
#include "tests/synthetic/scratch.h"
#include "tests/synthetic/synthetic_run.h"
#include "tests/views/timeline_reading.h"
#include "tests/views/traced_run.h"
#include "views/scene/activities.h"
#include "views/scene/breakdown_chart.h"
#include "views/scene/curves_chart.h"
#include "views/scene/figures.h"
#include "views/scene/timeline_chart.h"

using namespace weft;

namespace {

constexpr Size kSize{1200, 360};

class DrawnRun {
public:
  explicit DrawnRun(const SyntheticJob& job) : run(written(job)), outline(outlineOf(run)) {}

  DrawnRun() : run(writeTracedRun(folder_.filePath("run.weft").toStdString())), outline(outlineOf(run)) {}

  Scene draw(const Viewport& viewport) {
    chart_ = timelineChart(run, outline, viewport);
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

class BrowsedRun {
public:
  explicit BrowsedRun(const SyntheticJob& job, Size size = kSize) {
    writeSyntheticRun(file, job);
    view.resize(size);
    browser.onFailed = [](const std::string& message) { throw std::runtime_error(message); };
    browser.open(file);
    settle();
  }

  void settle() {
    if (!eventually([&] { return !browser.update(1) && !browser.busy(); }))
      throw std::runtime_error("The timeline never settled.");
  }

  SpanRow spanNamed(int rank, const std::string& name, std::int64_t step) const {
    const RunReader run(file);
    for (const SpanRow& span : run.spans(rank, run.info().startNs, run.info().endNs))
      if (span.name == name && span.step == step) return span;
    throw std::runtime_error("There is no span named " + name);
  }

  Scratch folder;
  std::filesystem::path file = folder / "a.weft";
  ChartView view;
  TimelineBrowser browser{view};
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
                         nameAt(scene, "rank 1").value().y + 7};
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
                         nameAt(scene, "rank " + std::to_string(idle.rank)).value().y + 7};
      QCOMPARE(shapeAt(scene, middle).fill, Fill::Hatched);
      QCOMPARE(shapeAt(scene, middle).ink, inkOf(idle.cause));
      VERIFY_CONTAINS(scene.hitAt(middle)->tooltip(), describe(idle.cause));
      VERIFY_CONTAINS(textOf(scene), describe(idle.cause));
      ++checked;
    }
    QVERIFY(checked >= 4);
  }

  void aWaitInsideAnActionHidesItsLabel() {
    const auto labels = [](std::int64_t waitNs) {
      const Scratch folder;
      RunWriter writer(folder / "a.weft", describeSyntheticJob({.pp = 1}));
      writer.addSpan({.track = writer.addTrack(0, TrackKind::Main, "main"),
                      .name = writer.intern("backward"),
                      .category = writer.intern("compute"),
                      .durNs = 1000,
                      .microbatch = 77});
      writer.addIdle({.startNs = 100, .durNs = waitNs, .cause = IdleCause::Transfer});
      writer.finish(RunState::Finished);
      const RunReader run(folder / "a.weft");
      const Viewport viewport{kSize, {0, 1000}};
      return std::ranges::count(timelineChart(run, outlineOf(run), viewport)->draw(viewport).labels,
                                "backward 77", &Label::text);
    };
    QCOMPARE(labels(100), 1);
    QCOMPARE(labels(800), 0);
    QCOMPARE(labels(390), 0);  // Up to its middle, but not over it.
  }

  void manyRanksFitAndStretch() {
    DrawnRun drawn({.dp = 16, .pp = 8, .steps = 2});
    Viewport viewport{kSize, drawn.outline->domain().latest};
    const Scene all = drawn.draw(viewport);
    QCOMPARE(all.scrollRange, 0);
    VERIFY_CONTAINS(textOf(all), "rank 0\nrank 8\nrank 16\n");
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

  /// Here every other rank waits for it, for about as long.
  void oneRanksOutlierIsMarkedAmongMany() {
    BrowsedRun run({.dp = 16, .pp = 4, .microbatches = 4, .steps = 80, .outlierStep = 57, .live = false},
                   {600, 400});
    for (const Grouping grouping : {Grouping::Stage, Grouping::Node, Grouping::Replica, Grouping::None}) {
      run.browser.setGrouping(grouping);
      run.view.move(Move::ShowAll);
      run.view.scrollTo(1e6);
      run.settle();
      QCOMPARE(run.browser.tree()->grouping(), grouping);
      const std::vector<HitArea> marks = hitsSaying(run.view.scene(), "Unusually long");
      QCOMPARE(marks.size(), 1U);
      VERIFY_CONTAINS(marks[0].tooltip(), "forward");
      VERIFY_CONTAINS(marks[0].tooltip(), "on rank 63\nstep 57");
    }
  }

  void groupsHoldTheirRanks() {
    BrowsedRun run({.dp = 12, .pp = 4, .microbatches = 4, .steps = 2});
    const auto second = [&](Grouping grouping) {
      run.browser.setGrouping(grouping);
      const RankTree::Group& group = run.browser.tree()->groups().at(1);
      return group.name + ": " + ranksText(group.ranks);
    };
    QCOMPARE(run.browser.tree()->grouping(), Grouping::Stage);
    QCOMPARE(second(Grouping::Node), "node1: ranks 8–15");
    QCOMPARE(second(Grouping::Replica), "replica 1: ranks 1, 13, 25, 37");
    QCOMPARE(second(Grouping::Stage), "stage 1: ranks 12–23");
  }

  void zoomsFromHoursToNanoseconds() {
    BrowsedRun run({.steps = 30, .forwardNs = 10'000'000'000});
    run.view.move(Move::ShowAll);
    run.settle();
    VERIFY_CONTAINS(textOf(run.view.scene()), "2:00:00\n");
    const SpanRow span = run.spanNamed(1, "update", 25);
    const double edge = run.browser.tree()->outline().onAxis(span.startNs);
    run.view.show({edge - 10, edge + 10});
    run.settle();
    QCOMPARE(run.view.window().length(), 20);
    const Scene& scene = run.view.scene();
    const Point at = pointAt(run.browser, "rank 1", span.startNs);
    QCOMPARE(shapeAt(scene, {at.x + 2, at.y}).ink, inkOf(Work::Update));
    QCOMPARE(shapeAt(scene, {at.x - 2, at.y}).ink, inkOf(IdleCause::Host));
  }

  void theCriticalPathIsTheRunsOwn() {
    BrowsedRun run({.pp = 4, .steps = 3, .slowStage = 2});
    run.browser.reveal({.steps = StepRange{1, 1}});
    run.browser.press('c');
    run.settle();
    int checked = 0;
    for (const CriticalRow& piece : RunReader(run.file).criticalPath({1, 1})) {
      if (piece.activity != "compute" || static_cast<double>(piece.durNs) < run.view.window().length() / 100)
        continue;
      const Point at = pointAt(run.browser, "critical path", piece.startNs + piece.durNs / 2);
      VERIFY_CONTAINS(run.view.hitAt(at).value().tooltip(), "on rank " + std::to_string(piece.rank));
      ++checked;
    }
    QVERIFY(checked > 10);
    QVERIFY(std::ranges::count(run.view.scene().lines, Ink::Critical, &Polyline::ink) > 0);
  }

  void followsALiveRunByItself() {
    const Scratch folder;
    ChartView view;
    view.resize(kSize);
    TimelineBrowser browser(view);
    std::vector<bool> shown;
    writeSyntheticRun(folder / "a.weft", {.steps = 3}, [&](std::int64_t step) {
      if (step == 0) browser.open(folder / "a.weft");
      shown.push_back(eventually([&] {
        browser.update(1);
        return textOf(view.scene()).find("step " + std::to_string(step)) != std::string::npos;
      }));
    });
    QCOMPARE(shown, std::vector<bool>(3, true));
  }

  void aFileThatIsNoRunSaysWhy() {
    const Scratch folder;
    std::ofstream(folder / "a.weft") << "not a database, but long enough to be taken for the start of one";
    ChartView view;
    view.resize(kSize);
    TimelineBrowser browser(view);
    std::string problem;
    browser.onFailed = [&](const std::string& message) { problem = message; };
    browser.open(folder / "a.weft");
    QVERIFY(eventually([&] { return !browser.update(0) && !browser.busy(); }));
    VERIFY_CONTAINS(problem, "is not a Weft run file");
    VERIFY_CONTAINS(textOf(view.scene()), "cannot be shown");
    QVERIFY(!browser.press('w') && !browser.saveNote("lost"));
  }

  void streamsAndOverlappingKernelsGetRowsOfTheirOwn() {
    DrawnRun drawn;
    const Scene scene = drawn.draw({kSize, drawn.outline->domain().whole});
    std::set<float> tops;
    for (const auto& [name, work] : {std::pair{"gemm", Work::Compute},
                                     {"softmax", Work::Compute},
                                     {"ncclDevKernel_AllReduce", Work::Communication},
                                     {"cudaLaunchKernel", Work::HostCall}}) {
      const HitArea hit = hitsSaying(scene, name + std::string("\n4.00 µs on rank 3\n")).back();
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
    QVERIFY(nameAt(scene, "rank 3") && nameAt(scene, "rank 900"));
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

#include <QTest>
#include <cmath>

#include "tests/views/scene_reading.h"
#include "views/scene/chart_view.h"
#include "views/scene/marks.h"
#include "views/scene/step_chart.h"

using namespace weft;

namespace {

StepHistory evenSteps(std::int64_t count) {
  StepHistory history;
  for (std::int64_t step = 0; step < count; ++step)
    history.steps.push_back({step, step * 1000, step * 1000 + 900});
  return history;
}

/// The relative luminance of WCAG 2.
double luminance(Ink ink, Theme theme) {
  const auto linear = [](int value) {
    const double share = value / 255.0;
    return share <= 0.04045 ? share / 12.92 : std::pow((share + 0.055) / 1.055, 2.4);
  };
  const Rgb color = colorOf(ink, theme);
  return 0.2126 * linear(color.red) + 0.7152 * linear(color.green) + 0.0722 * linear(color.blue);
}

double contrast(Ink first, Ink second, Theme theme) {
  const double ratio = (luminance(first, theme) + 0.05) / (luminance(second, theme) + 0.05);
  return std::max(ratio, 1 / ratio);
}

}  // namespace

/// The selection, and the parts of scenes that all views share.
class SelectionTest : public QObject {
  Q_OBJECT
private slots:
  void aChoiceReplacesOnlyItsOwnParts() {
    const Selection before{StepRange{2, 3}, {1, 4}, TimeRange{10, 20}, 5};
    QVERIFY((before.with({.ranks = {7}}) == Selection{StepRange{2, 3}, {7}, TimeRange{10, 20}, 5}));
    QVERIFY((before.with({.steps = StepRange{9, 9}}) == Selection{StepRange{9, 9}, {1, 4}, {}, 5}));
    QVERIFY(before.with({}) == before);
    QVERIFY(before.includesRank(2, 3) && !before.includesRank(2, 2) && Selection{}.includesRank(2));
  }

  void extendingAddsRanksOrTakesThemOut() {
    const Selection before{StepRange{2, 3}, {1, 4}};
    QCOMPARE(before.extendedBy({.ranks = {2, 4}}).ranks, (std::vector{1, 2, 4}));
    QCOMPARE(before.extendedBy({.ranks = {4}}).ranks, std::vector{1});
    QVERIFY((before.extendedBy({.steps = StepRange{8, 8}}) == Selection{StepRange{2, 8}, {1, 4}}));
  }

  void ranksAreWrittenAsRanges() {
    QCOMPARE(ranksText({3}), "rank 3");
    QCOMPARE(ranksText({0, 1, 2, 3, 8}), "ranks 0–3, 8");
    QCOMPARE(ranksText({0, 2, 4, 6, 8, 9}), "ranks 0, 2, 4, 6 and 2 more");
  }

  void linesAreCutAtTheirBounds() {
    Scene scene;
    addArrow(scene, {{{-10, 5}, {5, 5}, {5, 50}, {8, 50}, {8, 2}}}, {0, 0, 10, 10});
    QCOMPARE(scene.lines.size(), 2U);
    QCOMPARE(scene.lines[0].points.front().x, 0.0F);
    QCOMPARE(scene.lines[0].points.back().y, 10.0F);
    QCOMPARE(scene.lines[1].points.front().y, 10.0F);
    QCOMPARE(scene.polygons.size(), 1U);
    addArrow(scene, {{{5, 5}, {50, 5}}}, {0, 0, 10, 10});
    QCOMPARE(scene.polygons.size(), 1U);
  }

  void aRulerStaysWhileTheRestScrollsUnderIt() {
    const Scene whole{.size = {100, 500},
                      .shapes = {{{0, 0, 100, 20}}, {{0, 25, 100, 10}}, {{0, 40, 100, 30}}},
                      .lines = {{{{0, 100}, {50, 100}}}},
                      .labels = {{{0, 10}, "ruler"}, {{0, 30}, "gone"}, {{0, 90}, "moved"}}};
    const Scene scene = scrolled(whole, {.size = {100, 200}, .scroll = 30}, 20);
    QCOMPARE(textOf(scene), "ruler\nmoved\n");
    QCOMPARE(scene.shapes.size(), 2U);
    QCOMPARE(scene.shapes[1].box.y, 20.0F);
    QCOMPARE(scene.shapes[1].box.bottom(), 40.0F);
    QCOMPARE(scene.lines.at(0).points[0].y, 70.0F);
    QCOMPARE(scene.scrollRange, 300.0F);
  }

  void shiftOrTheRulerSelectsAndAPlainDragPans() {
    ChartView view;
    std::vector<Click> clicks;
    view.onClicked = [&](const Click& click) { clicks.push_back(click); };
    view.setChart(stepChart(evenSteps(100)));
    view.resize({1000, 300});
    view.show({19.5, 39.5});
    const auto at = [&](int step) {
      return hitsSaying(view.scene(), "Step " + std::to_string(step) + "\n").at(0).box.center();
    };
    const auto drag = [&](Point from, Point to, bool shift) {
      view.mouse({.at = from, .down = true, .shift = shift});
      view.mouse({.at = to, .down = true, .shift = shift});
      view.mouse({.at = to});
    };
    drag(at(30), at(25), true);
    drag({at(21).x, view.scene().ruler.center().y}, {5000, 0}, false);
    QCOMPARE(clicks.size(), 2U);
    QVERIFY((clicks[0].dragged && clicks[0].pick.selection.steps == StepRange{25, 30}));
    QCOMPARE(clicks[1].pick.selection.steps->first, 21);
    QVERIFY(clicks[1].pick.selection.steps->last <= 40);
    QCOMPARE(view.window(), Range(19.5, 39.5));
    drag(at(30), at(25), false);
    QVERIFY(clicks.size() == 2 && view.window().low > 24);
  }

  void oneSlowStepInAMillionIsSeen() {
    StepHistory history = evenSteps(1'000'000);
    history.steps[654'321].endNs += 50'000;
    const ChartPtr chart = stepChart(std::move(history));
    const Scene scene = chart->drawAtWidth(800);
    QVERIFY(scene.shapes.size() < 2000);
    QCOMPARE(hitsSaying(scene, "Step 654321\n").size(), 1U);
    QCOMPARE(scene.polygons.size(), 1U);
  }

  void heatIsOrderedByLightnessAndTextStandsOut() {
    for (const Theme theme : {Theme::Light, Theme::Dark}) {
      double before = 1;
      for (int level = 0; level < kHeatLevels; ++level) {
        const Ink ink = heatInk((level + 0.5) / kHeatLevels);
        const double now = contrast(ink, Ink::Background, theme);
        QVERIFY(now > std::exchange(before, now));
      }
      for (auto ink = static_cast<int>(Ink::Blue); ink <= static_cast<int>(Ink::Heat8); ++ink)
        QVERIFY(contrast(static_cast<Ink>(ink), labelInkOn(static_cast<Ink>(ink)), theme) >= 3);
      for (const Ink text : {Ink::Text, Ink::Muted, Ink::Accent, Ink::Good, Ink::Bad})
        QVERIFY(contrast(text, Ink::Panel, theme) >= 4.5);
    }
    QVERIFY(heatInk(NAN) == Ink::Heat0 && heatInk(-1) == Ink::Heat0 && heatInk(INFINITY) == Ink::Heat8);
  }
};

QTEST_APPLESS_MAIN(SelectionTest)
#include "selection_test.moc"

#include "views/scene/pipeline_chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "views/scene/activities.h"
#include "views/scene/figures.h"
#include "views/scene/schedule_rows.h"
#include "views/scene/schedule_story.h"
#include "views/scene/text.h"

namespace weft {
namespace {

constexpr float kGutter = 128, kIdleColumn = 54, kCaption = 28, kStripHeight = 34;
constexpr float kShortestRow = 14, kNaturalRow = 26, kTallestRow = 120;
constexpr std::size_t kMostListedBubbles = 12;

class PipelineChart final : public Chart {
public:
  PipelineChart(StepSchedule schedule, const Selection& selection) : schedule_(std::move(schedule)) {
    std::set<Work> work;
    std::set<IdleCause> causes;
    for (const ScheduleRow& row : schedule_.rows) {
      for (const SpanRow& action : row.actions) work.insert(workNamed(action.name));
      for (const IdleRow& idle : row.idle) {
        causes.insert(idle.cause);
        longest_.push_back(&idle);
      }
    }
    for (const Work kind : work) legend_.push_back(legendOf(kind));
    for (const IdleCause cause : causes) legend_.push_back(legendOf(cause));
    std::ranges::stable_sort(longest_, std::greater{}, &IdleRow::durNs);
    longest_.resize(std::min(longest_.size(), kMostListedBubbles));
    if (schedule_.bubble)
      story_ = storyOf(*schedule_.bubble);
    else
      story_ =
          selection.microbatch ? microbatchStoryOf(schedule_, *selection.microbatch) : idleStoryOf(schedule_);
  }

  std::optional<Domain> domain() const override {
    const Range step{0, std::max(static_cast<double>(schedule_.step.durNs()), 1.0)};
    return Domain{step, step, 1000};
  }

  float naturalHeight(float width) const override {
    const float rows =
        std::clamp(kNaturalRow * rowCount(), 110.0F, std::max(440.0F, kShortestRow * rowCount()));
    return plotTop() + rows + footHeight(width, 4);
  }

  Scene draw(const Viewport& viewport) const override {
    Scene scene{.size = viewport.size};
    // The words keep their room whatever they say, so that the rows stand still under the pointer.
    const float room = std::max(
        scene.size.height - plotTop() - footHeight(scene.size.width, scene.size.height > 520 ? 5 : 4),
        2 * kShortestRow);
    const float pitch = std::clamp(std::floor(room / rowCount()), kShortestRow, kTallestRow);
    scene.plot = {kGutter, plotTop(), std::max(scene.size.width - kGutter - kIdleColumn, 8.0F),
                  std::min(room, pitch * rowCount())};
    scene.scrollRange = pitch * rowCount() - scene.plot.height;
    const Box plot = scene.plot;

    addCaption(scene, 0, fmt::format("Step {}", schedule_.step.step), remark());
    scene.labels.push_back({{scene.size.width - kMargin - 2, plot.y - 8}, "idle", Ink::Muted, Align::Right});
    if (isPaged()) drawStrip(scene, {plot.x, kCaption, plot.width, kStripHeight - 10});
    const Ticks ticks = roundTicks(viewport.window, plot.width / 90, 1);
    addBottomAxis(scene, plot, viewport.window, ticks, timeTickText(ticks));
    ScheduleRows(scene, schedule_, viewport, pitch).draw();
    drawWords(scene, addLegend(scene, plot.bottom() + kAxisHeight + 2, legend_) + 6);

    scene.ruler = {plot.x, plot.bottom(), plot.width, kAxisHeight};
    scene.brush = [plot, window = viewport.window, startNs = schedule_.step.startNs](const Box& dragged) {
      const auto timeAt = [&](float x) {
        return startNs + std::llround(window.low + (x - plot.x) / plot.width * window.length());
      };
      return Selection{.time = TimeRange{timeAt(dragged.x), timeAt(dragged.right())}};
    };
    return scene;
  }

private:
  float rowCount() const { return static_cast<float>(schedule_.rows.size()); }
  bool isPaged() const { return schedule_.shown < std::ssize(schedule_.pipelines); }
  float plotTop() const { return kCaption + (isPaged() ? kStripHeight : 0); }
  float footHeight(float width, float lines) const {
    return kAxisHeight + legendHeight(width, legend_) + 14 + lines * kLineHeight;
  }

  std::string remark() const {
    const std::string time = durationText(static_cast<double>(schedule_.step.durNs()));
    return isPaged()
               ? fmt::format("{}, {} of {} pipelines", time, schedule_.shown, schedule_.pipelines.size())
               : time;
  }

  /// A bar for each pipeline, or for the busiest of those that share a pixel, coloured if it is on show.
  void drawStrip(Scene& scene, const Box& strip) const {
    const std::vector<PipelineLoad>& all = schedule_.pipelines;
    const auto [least, most] = std::ranges::minmax_element(all, {}, &PipelineLoad::computeNs);
    // Differences of a few percent decide the step, so the bars do not start at 0.
    const double floorNs =
        least->computeNs - std::max(0.25 * (most->computeNs - least->computeNs), 0.02 * most->computeNs);
    const Scale yOf = upwards(strip, {floorNs, std::max(most->computeNs, floorNs + 1)});
    scene.labels.push_back(
        {{strip.x - 7, strip.center().y - 6}, "compute by pipeline", Ink::Muted, Align::Right});
    scene.labels.push_back({{strip.x - 7, strip.center().y + 7},
                            fmt::format("spread {}", percentText(1 - least->computeNs / most->computeNs)),
                            Ink::Muted,
                            Align::Right});
    const auto count = std::ssize(all),
               bars = std::clamp<std::ptrdiff_t>(std::lround(strip.width / 2), 1, count);
    for (std::ptrdiff_t bar = 0; bar < bars; ++bar) {
      const auto edge = [&](std::ptrdiff_t index) {
        return std::round(strip.x + strip.width * static_cast<float>(index) / static_cast<float>(bars));
      };
      const auto first = bar * count / bars, end = (bar + 1) * count / bars;
      const PipelineLoad& load =
          *std::ranges::max_element(all.begin() + first, all.begin() + end, {}, &PipelineLoad::computeNs);
      const Box slot{edge(bar), strip.y, edge(bar + 1) - edge(bar), strip.height};
      const bool shown = end > schedule_.firstShown && first < schedule_.firstShown + schedule_.shown;
      const float top = std::min(std::round(yOf(load.computeNs)), strip.bottom() - 2);
      scene.shapes.push_back(
          {{slot.x, top, slot.width - (slot.width > 3 ? 1.0F : 0.0F), strip.bottom() - top},
           shown ? Ink::Accent : Ink::Axis});
      const auto ranks = [&load] {
        std::vector<int> sorted = load.ranks;
        std::ranges::sort(sorted);
        return sorted;
      };
      scene.hits.push_back({slot,
                            [&load, ranks] {
                              return fmt::format("Pipeline of replica {}\n{}\n{} of compute on its mean rank",
                                                 load.replica, ranksText(ranks()),
                                                 durationText(load.computeNs));
                            },
                            [ranks] { return Pick{{.ranks = ranks()}, "timeline"}; }});
    }
  }

  void drawWords(Scene& scene, float top) const {
    constexpr float kListWidth = 330;
    if (top + kLineHeight > scene.size.height) return;
    scene.shapes.push_back({{kMargin, top, scene.size.width - 2 * kMargin, 1}, Ink::Grid});
    const bool lists = scene.size.width >= 2.4F * kListWidth && !longest_.empty();
    const float width = scene.size.width - 2 * kMargin - (lists ? kListWidth + 20 : 0);
    const float last = scene.size.height - kLineHeight / 2;
    float y = top + 14;
    scene.labels.push_back(
        {{kMargin, y}, elided(story_.heading, width, Weight::Bold), Ink::Text, Align::Left, Weight::Bold});
    for (const std::string& sentence : story_.lines)
      for (const std::string& line : wrapped(sentence, width))
        if ((y += kLineHeight) <= last) scene.labels.push_back({{kMargin, y}, line});
    if (!lists) return;

    const float left = scene.size.width - kMargin - kListWidth;
    y = top + 14;
    scene.labels.push_back({{left, y}, "Longest bubbles", Ink::Text, Align::Left, Weight::Bold});
    for (const IdleRow* idle : longest_) {
      if ((y += kLineHeight) > last) break;
      const Box box{left - 4, y - kLineHeight / 2, kListWidth + 4, kLineHeight};
      if (schedule_.bubble && schedule_.bubble->idle == *idle)
        scene.shapes.push_back({box, Ink::Accent, Fill::Solid, 0.16F});
      scene.shapes.push_back({{left, y - 5, 11, 11}, inkOf(idle->cause), Fill::Hatched});
      scene.labels.push_back(
          {{left + 72, y}, durationText(static_cast<double>(idle->durNs)), Ink::Text, Align::Right});
      scene.labels.push_back(
          {{left + 82, y}, fmt::format("rank {}, {}", idle->rank, describe(idle->cause)), Ink::Muted});
      scene.hits.push_back({box, nullptr, [idle] { return pickOf(*idle); }});
    }
  }

  StepSchedule schedule_;
  std::vector<LegendEntry> legend_;
  std::vector<const IdleRow*> longest_;
  Story story_;
};

}  // namespace

ChartPtr pipelineChart(const RunReader& run, const Selection& selection) {
  const std::optional<StepRange> steps = run.finishedSteps(selection.steps.value_or(StepRange{}));
  if (!steps) return emptyChart("No finished step", "The schedule of a step appears here when it ends.");
  ScheduleRequest request{steps->last, selection.ranks, selection.microbatch.value_or(-1)};
  if (selection.time && selection.ranks.size() == 1)
    request.bubbleNs = {selection.time->startNs, selection.time->endNs};
  StepSchedule schedule = scheduleOf(run, request);
  if (schedule.rows.empty())
    return emptyChart(
        "No pipeline schedule",
        "This run does not mark forwards and backwards by microbatch. The Timeline shows its work.");
  return std::make_shared<PipelineChart>(std::move(schedule), selection);
}

}  // namespace weft

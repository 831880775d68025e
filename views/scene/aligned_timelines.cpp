#include "views/scene/aligned_timelines.h"

#include <algorithm>
#include <cmath>

#include "views/scene/axes.h"
#include "views/scene/figures.h"
#include "views/scene/marks.h"
#include "views/scene/timeline_chart.h"

namespace weft {
namespace {

constexpr float kCaptionHeight = 22;
constexpr std::array kRoles{"Before", "After"};

std::span<const StepRow> stepsOf(const RunOutline& outline, StepRange range) {
  return {std::ranges::lower_bound(outline.steps, range.first, {}, &StepRow::step),
          std::ranges::upper_bound(outline.steps, range.last, {}, &StepRow::step)};
}

double logOverMedian(const StepRow& step, const ComparedRun& run) {
  return std::log(static_cast<double>(std::max<std::int64_t>(step.durNs(), 1)) /
                  static_cast<double>(std::max<std::int64_t>(run.stepNs, 1)));
}

const StepRow* stepOf(const AlignedRun& run) {
  const std::vector<StepRow>& steps = run.outline->steps;
  if (steps.empty()) return nullptr;
  const auto found = std::ranges::lower_bound(steps, run.step, {}, &StepRow::step);
  return found == steps.end() ? &steps.back() : &*found;
}

/// What one of the two timelines gets of a viewport.
Viewport halfOf(Viewport viewport) {
  if (viewport.size.height > 0)
    viewport.size.height = std::max(std::floor(viewport.size.height / 2) - kCaptionHeight, 1.0F);
  viewport.selection = {};
  return viewport;
}

class AlignedTimelines final : public Chart {
public:
  struct Half {
    std::string caption;
    ChartPtr chart;
  };

  AlignedTimelines(std::array<Half, 2> halves, Domain domain) : halves_(std::move(halves)), domain_(domain) {}

  std::optional<Domain> domain() const override { return domain_; }
  float naturalHeight(float width) const override { return 2 * (kCaptionHeight + tallerHeight(width)); }
  float rowZoomLimit(Size size) const override {
    const Size half = halfOf({size}).size;
    return std::max(halves_[0].chart->rowZoomLimit(half), halves_[1].chart->rowZoomLimit(half));
  }

  Scene draw(const Viewport& viewport) const override {
    // A few ranks leave the room to spare below both, where it does not come between them.
    constexpr float kMostStretch = 1.3F;
    Viewport half = halfOf(viewport);
    half.size.height = std::min(half.size.height, std::round(kMostStretch * tallerHeight(half.size.width)));
    std::array parts{halves_[0].chart->draw(half), halves_[1].chart->draw(half)};
    const float left = std::max(parts[0].plot.x, parts[1].plot.x);
    Scene scene{.size = viewport.size};
    for (std::size_t i = 0; i < parts.size(); ++i) {
      // Names need more room in one run than in the other, and one may have fewer ranks to scroll through.
      Viewport own = half;
      const float indent = parts[i].plot.empty() ? 0 : left - parts[i].plot.x;
      own.size.width -= indent;
      own.scroll = std::min(own.scroll, parts[i].scrollRange);
      if (indent > 0 || own.scroll != half.scroll) parts[i] = halves_[i].chart->draw(own);

      const float top = (half.size.height + kCaptionHeight) * static_cast<float>(i);
      if (!parts[i].plot.empty())
        scene.plot = {left, kCaptionHeight, parts[i].plot.width, viewport.size.height - kCaptionHeight};
      scene.scrollRange = std::max(scene.scrollRange, parts[i].scrollRange);
      addCaption(scene, top, kRoles.at(i), halves_[i].caption);
      place(scene, std::move(parts[i]), {indent, top + kCaptionHeight});
    }
    return scene;
  }

private:
  float tallerHeight(float width) const {
    return std::max(halves_[0].chart->naturalHeight(width), halves_[1].chart->naturalHeight(width));
  }

  std::array<Half, 2> halves_;
  Domain domain_;
};

}  // namespace

AlignedRuns alignTypicalSteps(const RunReader& before, const RunReader& after, const Comparison& comparison) {
  const std::array compared{&comparison.before, &comparison.after};
  AlignedRuns runs{AlignedRun{.outline = outlineOf(before)}, AlignedRun{.outline = outlineOf(after)}};
  const std::array steps{stepsOf(*runs[0].outline, comparison.before.range),
                         stepsOf(*runs[1].outline, comparison.after.range)};
  const bool paired = comparison.sameSteps && steps[0].size() == steps[1].size();
  for (std::size_t side = 0; side < runs.size(); ++side) {
    runs[side].title = runTitle({.origin = compared[side]->origin, .label = compared[side]->label}, "run");
    double nearest = std::numeric_limits<double>::infinity();
    for (std::size_t i = 0; i < steps[side].size(); ++i) {
      const double own = logOverMedian(steps[side][i], *compared[side]);
      const double other = paired ? logOverMedian(steps[1 - side][i], *compared[1 - side]) : own;
      // Above all, the two steps should differ as much as the runs do.
      const double distance = std::abs(own + other) / 2 + 2 * std::abs(own - other);
      if (distance >= nearest) continue;
      nearest = distance;
      runs[side].step = steps[side][i].step;
    }
  }
  return runs;
}

ChartPtr alignedTimelines(const RunReader& before, const RunReader& after, const AlignedRuns& runs,
                          Viewport viewport, bool following) {
  Domain domain{.whole = {0, 1}, .latest = {0, 1}, .narrowest = 100};
  std::array<std::shared_ptr<RunOutline>, 2> moved;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const RunOutline& outline = *runs[i].outline;
    const StepRow* step = stepOf(runs[i]);
    const Range whole = outline.domain().whole;
    const double start = step != nullptr ? outline.onAxis(step->startNs) : 0;
    moved[i] = std::make_shared<RunOutline>(outline);
    if (step != nullptr) moved[i]->originNs = step->startNs;
    domain.whole = {std::min(domain.whole.low, whole.low - start),
                    std::max(domain.whole.high, whole.high - start)};
    domain.latest.high =
        std::max(domain.latest.high, step != nullptr ? static_cast<double>(step->durNs()) : whole.high);
  }
  if (following) viewport.window = domain.latest;

  const auto halfFor = [&](const RunReader& run, std::size_t i) {
    return AlignedTimelines::Half{runs[i].title,
                                  timelineChart(run, moved[i], halfOf(viewport), {.legend = false})};
  };
  return std::make_shared<AlignedTimelines>(std::array{halfFor(before, 0), halfFor(after, 1)}, domain);
}

ChartPtr alignedTimelines(const RunReader& before, const RunReader& after, const Comparison& comparison,
                          float width) {
  return alignedTimelines(before, after, alignTypicalSteps(before, after, comparison), {.size = {width, 0}},
                          true);
}

}  // namespace weft

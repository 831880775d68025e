#include "views/scene/run_outline.h"

#include <algorithm>
#include <sstream>

#include "views/scene/figures.h"

namespace weft {
namespace {

bool skipsRanks(const RunInfo& info) { return isForeign(info) && !info.rankIds.empty(); }

int tracedRowsOf(const RunOutline& outline) {
  std::map<int, int> rows, streams;
  bool traced = isForeign(outline.info);
  int most = 0;
  for (const TrackRow& track : outline.tracks) {
    most = std::max(most, rows[track.rank] += std::min(track.depths, kTracedDepths));
    // The engine's actions take one device track, so a second one holds kernels.
    if (track.kind == TrackKind::Device && ++streams[track.rank] > 1) traced = true;
  }
  return traced ? most : 0;
}

TraceRules rulesOf(const RunReader& run) {
  std::istringstream lines(run.metadata()["communication_rules"]);
  std::vector<std::string> patterns;
  for (std::string line; std::getline(lines, line);) patterns.push_back(line);
  return patterns.empty() ? TraceRules{} : TraceRules{std::move(patterns)};
}

}  // namespace

int RunOutline::places() const {
  return skipsRanks(info) ? static_cast<int>(info.rankIds.size()) : info.ranks;
}

int RunOutline::rankAt(int place) const {
  if (!skipsRanks(info)) return place;
  return place < places() ? info.rankIds[place] : info.rankIds.back() + 1;
}

int RunOutline::placeOf(int rank) const {
  if (!skipsRanks(info)) return rank;
  return static_cast<int>(std::ranges::lower_bound(info.rankIds, rank) - info.rankIds.begin());
}

Domain RunOutline::domain() const {
  const double end = onAxis(std::max(info.endNs, steps.empty() ? originNs : steps.back().endNs));
  Domain result{.whole = {0, std::max(end, 1.0)}, .narrowest = 20};
  result.latest = result.whole;
  if (steps.empty()) return result;
  const std::size_t shown = std::min<std::size_t>(steps.size(), places() <= 4 ? 2 : 1);
  result.latest.low = onAxis(steps[steps.size() - shown].startNs);
  // What a failed run did after its last step is the interesting part.
  if (info.state != RunState::Failed)
    result.latest.high = std::max(onAxis(steps.back().endNs), result.latest.low + 1);
  return result;
}

std::span<const StepRow> RunOutline::stepsTouching(Range window) const {
  const auto first = std::ranges::partition_point(
      steps, [&](const StepRow& step) { return onAxis(step.endNs) <= window.low; });
  return {first, std::partition_point(first, steps.end(), [&](const StepRow& step) {
            return onAxis(step.startNs) < window.high;
          })};
}

std::optional<StepRange> RunOutline::stepsIn(Range window) const {
  std::span<const StepRow> found = stepsTouching(window);
  const auto sliver = [&](const StepRow& step) {
    const double seen =
        std::min(onAxis(step.endNs), window.high) - std::max(onAxis(step.startNs), window.low);
    return found.size() > 1 && seen < std::min(window.length(), static_cast<double>(step.durNs())) / 4;
  };
  if (found.empty()) return std::nullopt;
  if (sliver(found.front())) found = found.subspan(1);
  if (sliver(found.back())) found = found.first(found.size() - 1);
  return StepRange{found.front().step, found.back().step};
}

std::optional<Range> RunOutline::windowOf(StepRange range) const {
  const auto first = std::ranges::lower_bound(steps, range.first, {}, &StepRow::step);
  const auto end = std::ranges::upper_bound(steps, range.last, {}, &StepRow::step);
  if (first >= end) return std::nullopt;
  const double low = onAxis(first->startNs);
  return Range{low, std::max(onAxis(std::prev(end)->endNs), low + 1)};
}

std::shared_ptr<const RunOutline> outlineOf(const RunReader& run) {
  auto outline = std::make_shared<RunOutline>();
  run.snapshot([&] {
    *outline = {.info = run.info(), .steps = run.steps(), .tracks = run.tracks(), .losses = run.losses()};
    outline->originNs = outline->info.startNs;
    outline->tracedRows = tracedRowsOf(*outline);
    if (outline->tracedRows > 0) outline->rules = rulesOf(run);
    if (outline->steps.empty()) return;
    const StepRow& first = outline->steps.front();
    if (outline->info.spans == 0 || first.startNs < outline->originNs) outline->originNs = first.startNs;
    std::vector<int> stages(outline->info.ranks, -1);
    for (const RankStepRow& row : run.rankSteps({first.step, first.step}))
      if (row.rank >= 0 && row.rank < outline->info.ranks) stages[row.rank] = row.stage;
    if (std::ranges::any_of(stages, [](int stage) { return stage > 0; })) outline->stages = std::move(stages);
  });
  return outline;
}

}  // namespace weft

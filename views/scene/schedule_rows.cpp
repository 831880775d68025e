#include "views/scene/schedule_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "views/scene/activities.h"
#include "views/scene/figures.h"
#include "views/scene/marks.h"
#include "views/scene/pipeline_chart.h"
#include "views/scene/schedule_story.h"
#include "views/scene/text.h"

namespace weft {
namespace {

std::string tooltipOf(const SpanRow& action) {
  std::string text = fmt::format("{}\n{} on rank {}", actionText(action),
                                 durationText(static_cast<double>(action.durNs)), action.rank);
  if (action.step >= 0) text += fmt::format(", step {}", action.step);
  if (action.part >= 0) text += fmt::format("\npart {} of the LLM", action.part);
  if (!encoderOf(action.name).empty())
    text += fmt::format("\nfor the microbatches from {}", action.microbatch);
  return text;
}

std::string tooltipOf(const IdleRow& idle) {
  const bool blames = idle.peer >= 0 && idle.cause != IdleCause::Transfer;
  return fmt::format("Idle: {}\n{} on rank {}{}", describe(idle.cause),
                     durationText(static_cast<double>(idle.durNs)), idle.rank,
                     blames ? fmt::format("\nwaited for rank {}", idle.peer) : "");
}

Pick pickOf(const SpanRow& action, std::int64_t step) {
  Selection chosen{
      StepRange{step, step}, {action.rank}, TimeRange{action.startNs, action.startNs + action.durNs}};
  if (action.microbatch >= 0) chosen.microbatch = action.microbatch;
  return {std::move(chosen), "timeline", SchedulePick{}};
}

/// The longest stretch of an action between the waits inside it.
TimeRange longestWorkIn(const SpanRow& action, const std::vector<IdleRow>& idle) {
  const std::int64_t endNs = action.startNs + action.durNs;
  TimeRange longest{action.startNs, action.startNs};
  std::int64_t fromNs = action.startNs;
  for (auto wait = std::ranges::lower_bound(idle, fromNs, {}, &IdleRow::startNs); fromNs < endNs; ++wait) {
    const std::int64_t toNs = wait == idle.end() ? endNs : std::min(wait->startNs, endNs);
    if (toNs - fromNs > longest.durNs()) longest = {fromNs, toNs};
    if (wait == idle.end()) break;
    fromNs = wait->startNs + wait->durNs;
  }
  return longest;
}

/// The longest wording of an action that fits its shape.
std::string captionOf(const SpanRow& action, float width) {
  std::string number = action.microbatch >= 0 ? std::to_string(action.microbatch) : "";
  if (workNamed(action.name) <= Work::WeightGradient) return number;
  const std::string_view encoder = encoderOf(action.name);
  std::string both = encoder.empty() ? actionText(action) : fmt::format("{} {}", encoder, number);
  return textWidth(both) + 6 <= width ? both : number;
}

}  // namespace

Pick pickOf(const IdleRow& idle) {
  return {{StepRange{idle.step, idle.step}, {idle.rank}, TimeRange{idle.startNs, idle.startNs + idle.durNs}},
          "timeline",
          SchedulePick{}};
}

ScheduleRows::ScheduleRows(Scene& scene, const StepSchedule& schedule, const Viewport& viewport, float pitch)
    : scene_(scene),
      schedule_(schedule),
      viewport_(viewport),
      pitch_(pitch),
      following_(
          std::ranges::any_of(schedule.rows, [](const ScheduleRow& row) { return !row.followed.empty(); })) {}

void ScheduleRows::draw() {
  for (std::size_t index = 0; index < schedule_.rows.size(); ++index) {
    const Box lane = laneOf(index);
    if (lane.clippedTo(scene_.plot).empty()) continue;
    drawMargins(index);
    drawActions(schedule_.rows[index], lane);
    drawBubbles(schedule_.rows[index], lane);
  }
  for (int index = 0; index < schedule_.shown; ++index) drawJourney(schedule_.firstShown + index);
  if (schedule_.bubble)
    drawBlame(*schedule_.bubble);
  else if (const std::optional<TimeRange>& time = viewport_.selection.time; time && !following_)
    addSelectionBand(scene_, xOf(time->startNs), xOf(time->endNs), scene_.plot);
}

Box ScheduleRows::laneOf(std::size_t row) const {
  const float padding = std::floor(pitch_ / 9);
  return {scene_.plot.x, scene_.plot.y + pitch_ * static_cast<float>(row) + padding - viewport_.scroll,
          scene_.plot.width, pitch_ - 2 * padding};
}

float ScheduleRows::xOf(std::int64_t timeNs) const {
  constexpr float kFarOutside = 1e6F;
  const Scale scale = across(scene_.plot, viewport_.window);
  return std::clamp(std::round(scale(static_cast<double>(timeNs - schedule_.step.startNs))), -kFarOutside,
                    kFarOutside);
}

Box ScheduleRows::boxIn(const Box& lane, std::int64_t startNs, std::int64_t durNs) const {
  return {xOf(startNs), lane.y, xOf(startNs + durNs) - xOf(startNs), lane.height};
}

Box ScheduleRows::boxOf(int rank, std::int64_t startNs, std::int64_t durNs) const {
  const auto row = std::ranges::find(schedule_.rows, rank, &ScheduleRow::rank);
  return row == schedule_.rows.end() ? Box{} : boxIn(laneOf(row - schedule_.rows.begin()), startNs, durNs);
}

void ScheduleRows::drawMargins(std::size_t index) {
  const ScheduleRow& row = schedule_.rows[index];
  const Box& plot = scene_.plot;
  const float top = plot.y + pitch_ * static_cast<float>(index) - viewport_.scroll, middle = top + pitch_ / 2;
  const bool grouped = schedule_.pipelines[row.pipeline].ranks.size() > 1;
  if (index > 0 && grouped && row.pipeline != schedule_.rows[index - 1].pipeline && top >= plot.y)
    scene_.shapes.push_back({{kMargin, top, scene_.size.width - 2 * kMargin, 1}, Ink::Axis});
  if (!plot.contains({plot.x, middle - 4}) || !plot.contains({plot.x, middle + 4})) return;

  const Box name =
      Box{kMargin - 4, top, plot.x - kMargin + 2, pitch_}.clippedTo({0, plot.y, plot.x, plot.height});
  if (!viewport_.selection.ranks.empty() && viewport_.selection.includesRank(row.rank))
    scene_.shapes.push_back({name, Ink::Accent, Fill::Solid, 0.16F});
  const std::string stage = row.stage >= 0 ? fmt::format("stage {}", row.stage) : "encoders";
  scene_.labels.push_back({{kMargin, middle}, stage, Ink::Muted});
  scene_.labels.push_back({{plot.x - 7, middle}, fmt::format("rank {}", row.rank), Ink::Text, Align::Right});
  std::int64_t idleNs = 0;
  for (const IdleRow& idle : row.idle) idleNs += idle.durNs;
  scene_.labels.push_back(
      {{scene_.size.width - kMargin - 2, middle},
       percentText(static_cast<double>(idleNs) / static_cast<double>(schedule_.step.durNs())),
       Ink::Muted,
       Align::Right});
  scene_.hits.push_back({name,
                         [&row, stage, idleNs, replica = schedule_.pipelines[row.pipeline].replica] {
                           return fmt::format("Rank {}, {}{}\n{} idle in this step", row.rank, stage,
                                              row.stage >= 0 ? fmt::format(" of replica {}", replica) : "",
                                              durationText(static_cast<double>(idleNs)));
                         },
                         [&row] { return Pick{{.ranks = {row.rank}}, "timeline"}; }});
}

void ScheduleRows::drawActions(const ScheduleRow& row, const Box& lane) {
  for (std::size_t index = 0; index < row.actions.size(); ++index) {
    const SpanRow& action = row.actions[index];
    const Box box = boxIn(lane, action.startNs, action.durNs).clippedTo(scene_.plot);
    if (box.empty()) continue;
    const bool dimmed = following_ && !std::ranges::binary_search(row.followed, index);
    Shape shape{box, inkOf(workNamed(action.name)), Fill::Solid, dimmed ? kDimmed : 1};
    if (box.width >= 4) shape.box.width -= 1;
    scene_.shapes.push_back(shape);
    const std::size_t labels = scene_.labels.size();
    if (box.width >= 7) {
      const TimeRange clear = longestWorkIn(action, row.idle);
      shape.box = boxIn(lane, clear.startNs, clear.durNs()).clippedTo(shape.box);
      addLabelOn(scene_, shape, captionOf(action, shape.box.width));
    }
    if (dimmed && scene_.labels.size() > labels) scene_.labels.back().ink = Ink::Muted;
    scene_.hits.push_back({box, [&action] { return tooltipOf(action); },
                           [&action, step = schedule_.step.step] { return pickOf(action, step); }});
  }
}

void ScheduleRows::drawBubbles(const ScheduleRow& row, const Box& lane) {
  for (const IdleRow& idle : row.idle) {
    const Box box = boxIn(lane, idle.startNs, idle.durNs).clippedTo(scene_.plot);
    if (box.empty()) continue;
    // A wait inside an action lies over it.
    scene_.shapes.push_back({box, Ink::Background});
    scene_.shapes.push_back({box, inkOf(idle.cause), Fill::Hatched, following_ ? 0.45F : 1});
    scene_.hits.push_back({box, [&idle] { return tooltipOf(idle); }, [&idle] { return pickOf(idle); }});
  }
}

void ScheduleRows::link(const SpanRow& from, const SpanRow& to, float opacity) {
  const Box start = boxOf(from.rank, from.startNs, from.durNs), end = boxOf(to.rank, to.startNs, to.durNs);
  if (from.rank == to.rank) return;
  // From near one edge to near the other, clear of the numbers.
  const float offset = (end.y > start.y ? 0.3F : -0.3F) * start.height;
  addArrow(scene_,
           {{{start.right() - 1, start.center().y + offset}, {end.x, end.center().y - offset}},
            Ink::Text,
            1.4F,
            opacity},
           scene_.plot);
}

void ScheduleRows::drawJourney(int pipeline) {
  const std::vector<const SpanRow*> journey = journeyOf(schedule_, pipeline);
  if (journey.empty()) return;
  for (std::size_t index = 1; index < journey.size(); ++index) link(*journey[index - 1], *journey[index], 1);
  if (pipeline > schedule_.firstShown && !journeyOf(schedule_, pipeline - 1).empty()) return;
  // Each encoder rank's last forward feeds the first stage, and its first backward is fed by it.
  for (const ScheduleRow& row : schedule_.rows) {
    const SpanRow *encode = nullptr, *encodeBackward = nullptr;
    for (const std::size_t index : row.followed) {
      const Work work = workNamed(row.actions[index].name);
      if (work == Work::Encode) encode = &row.actions[index];
      if (work == Work::EncodeBackward && encodeBackward == nullptr) encodeBackward = &row.actions[index];
    }
    if (encode != nullptr) link(*encode, *journey.front(), 0.5F);
    if (encodeBackward != nullptr) link(*journey.back(), *encodeBackward, 0.5F);
  }
}

void ScheduleRows::drawBlame(const Bubble& bubble) {
  const IdleRow& idle = bubble.idle;
  const Box own = boxOf(idle.rank, idle.startNs, idle.durNs),
            theirs = boxOf(idle.peer, idle.startNs, idle.durNs);
  for (const SpanRow& action : bubble.blockers)
    if (const Box box = boxOf(action.rank, action.startNs, action.durNs); box.height > 0)
      addHighlight(scene_, box, scene_.plot, Ink::Critical);
  if (own.height > 0) addHighlight(scene_, own, scene_.plot);
  if (own.height <= 0 || theirs.height <= 0) return;
  const float x = own.center().x;
  addArrow(
      scene_,
      {{{x, own.center().y}, {x, theirs.y > own.y ? theirs.y + 2 : theirs.bottom() - 2}}, Ink::Critical, 2},
      scene_.plot);
}

}  // namespace weft

#include "views/scene/timeline_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "views/scene/figures.h"
#include "views/scene/text.h"

namespace weft {
namespace {

constexpr float kThreadHeight = 7, kThreadGap = 3;
constexpr std::size_t kMostThreads = 2;
constexpr float kReadableRow = 12, kThinnestHostRow = 7, kThinnestStream = 1.5F;

bool isWork(std::string_view category) {
  return category != "wait" && category != "post" && category != "data" && category != "checkpoint" &&
         category != "host";
}

/// The wait that a bubble lies in, if it was fetched.
const SpanMark* waitAround(const Timeline& spans, const SpanMark& bubble) {
  const std::int64_t middle = bubble.startNs + bubble.durNs / 2;
  for (const TimelineRow& row : spans.rows) {
    if (row.firstRank != bubble.rank || row.kind == TrackKind::Thread) continue;
    const auto slice = std::ranges::upper_bound(row.slices, middle, {}, &TimelineSlice::endNs);
    if (slice != row.slices.end() && !slice->folded && slice->startNs <= middle &&
        spans.text(slice->longest.category) == "wait")
      return &slice->longest;
  }
  return nullptr;
}

std::string tooltipOf(const Timeline& spans, const TimelineRow& row, const TimelineSlice& slice,
                      bool traced) {
  const SpanMark& span = slice.longest;
  const bool idle = spans.text(span.category) == "idle";
  const std::string& name = spans.text(span.name);
  std::string text = idle ? fmt::format("Idle: {}", describe(idleCauseNamed(name))) : shortName(name);
  text += fmt::format("\n{} on rank {}", durationText(static_cast<double>(span.durNs)), span.rank);
  if (const std::string& category = spans.text(span.category); traced && !idle && !category.empty())
    text += fmt::format("\n{}, in {}", shortName(category), shortName(row.trackName));
  if (span.step >= 0) text += fmt::format("\nstep {}", span.step);
  if (span.step >= 0 && span.microbatch >= 0) text += fmt::format(", microbatch {}", span.microbatch);
  if (span.peer >= 0) text += fmt::format("\n{} rank {}", idle ? "waited for" : "with", span.peer);
  if (const SpanMark* wait = idle ? waitAround(spans, span) : nullptr)
    text += "\nin “" + shortName(spans.text(wait->name)) + "”";
  if (slice.folded && slice.count > 1)
    text += fmt::format("\nThe longest of {} here; zoom in for all", slice.count);
  return text;
}

/// The longest wording of a span that fits its shape.
std::string captionOf(const std::string& name, Work work, int microbatch, float width) {
  std::string number = microbatch >= 0 ? std::to_string(microbatch) : "";
  if (work <= Work::WeightGradient && !number.empty()) return number;
  const std::string_view encoder = encoderOf(name);
  const std::string word = encoder.empty() ? name : std::string(encoder);
  std::string both = number.empty() ? word : word + " " + number;
  if (textWidth(both) + 4 <= width) return both;
  return work >= Work::Compute && width > 36 ? elided(word, width - 4) : number;
}

/// In four levels, so that neighbouring cells merge. The faintest is still easy to see.
float opacityOf(const TimelineSlice& slice) {
  return slice.folded ? 0.2F + 0.2F * std::ceil(std::clamp(slice.fill, 0.01F, 1.0F) * 4) : 1;
}

/// The rows that get a band of their own in `height`: the idle one, all streams, and the top of the host's.
std::vector<const TimelineRow*> tracksFitting(std::span<const TimelineRow> rows, float height) {
  const bool onDevice = std::ranges::find(rows, TrackKind::Device, &TimelineRow::kind) != rows.end();
  const auto choose = [&](int mainDepths, int threadDepths) {
    std::vector<const TimelineRow*> chosen;
    for (const auto& [kind, depths] : {std::pair{TrackKind::Idle, 1},
                                       {TrackKind::Device, kTracedDepths},
                                       {TrackKind::Main, mainDepths},
                                       {TrackKind::Thread, threadDepths}})
      for (const TimelineRow& row : rows)
        if (row.kind == kind && row.depth < depths) chosen.push_back(&row);
    return chosen;
  };
  const auto fits = [&](const auto& chosen, float each) {
    return static_cast<float>(chosen.size()) * each <= height;
  };
  for (int depths = kTracedDepths; depths > 0; --depths)
    if (auto chosen = choose(depths, depths); fits(chosen, kReadableRow)) return chosen;
  if (auto chosen = choose(1, 1); !onDevice && fits(chosen, kThinnestStream)) return chosen;
  if (auto chosen = choose(1, 0); fits(chosen, kThinnestHostRow)) return chosen;
  if (auto chosen = choose(0, 0); onDevice && fits(chosen, kThinnestStream)) return chosen;
  return {};
}

}  // namespace

TimelineRows::TimelineRows(Scene& scene, const RunOutline& outline, const Timeline& spans,
                           const TimelineLayout& layout, Range window)
    : scene_(scene), outline_(outline), spans_(spans), layout_(layout), window_(window) {}

void TimelineRows::draw() {
  if (outline_.tracedRows > 0 && layout_.pitch >= 12)
    for (int place = layout_.firstVisible + 1; place < layout_.endVisible; ++place)
      addShape({Box{kMargin, layout_.rowOf(place).y, layout_.plot.right() - kMargin, 1}, Ink::Grid});
  drawLosses();
  for (auto first = spans_.rows.begin(); first != spans_.rows.end();) {
    const auto end = std::find_if(first, spans_.rows.end(),
                                  [&](const TimelineRow& row) { return row.firstRank != first->firstRank; });
    drawRank({first, end});
    first = end;
  }
}

std::vector<LegendEntry> TimelineRows::legend() const {
  std::vector<LegendEntry> entries;
  for (const Work work : work_) entries.push_back(legendOf(work));
  for (const IdleCause cause : causes_) entries.push_back(legendOf(cause));
  if (lostRecords_) entries.push_back({"not recorded, so unknown", Ink::Bad, Fill::Hatched});
  return entries;
}

void TimelineRows::drawRank(Rows rows) {
  Box lane = roomOf(rows.front().firstRank, rows.front().rankCount);
  if (lane.clippedTo(layout_.plot).empty()) return;
  const float padding = std::min(std::floor(lane.height / 8), 5.0F);
  lane.y += padding;
  lane.height -= std::max(2 * padding, lane.height >= 5 ? 1.0F : 0.0F);
  if (outline_.tracedRows > 0 && drawTracks(rows, lane)) return;

  const bool onDevice = std::ranges::find(rows, TrackKind::Device, &TimelineRow::kind) != rows.end();
  const TrackKind working = onDevice ? TrackKind::Device : TrackKind::Main;
  std::vector<const TimelineRow*> threads;
  for (const TimelineRow& row : rows)
    if (layout_.showsThreads() && row.kind != working && row.kind != TrackKind::Idle && row.depth == 0 &&
        threads.size() < kMostThreads)
      threads.push_back(&row);
  lane.height -= static_cast<float>(threads.size()) * (kThreadHeight + kThreadGap);

  const auto firstLabel = std::ssize(scene_.labels);
  for (const TimelineRow& row : rows)
    if (row.kind == working) drawWork(row, lane);
  const auto firstBubble = std::ssize(scene_.shapes);
  for (const TimelineRow& row : rows)
    if (row.kind == TrackKind::Idle) drawBubbles(row, lane);
  // A wait inside an action can lie where its label would.
  const auto covered = [&](const Label& label) {
    return std::any_of(scene_.shapes.begin() + firstBubble, scene_.shapes.end(), [&](const Shape& bubble) {
      return bubble.box.width >= 4 && bubble.box.contains(label.at);
    });
  };
  scene_.labels.erase(std::remove_if(scene_.labels.begin() + firstLabel, scene_.labels.end(), covered),
                      scene_.labels.end());
  for (const TimelineRow* row : threads) {
    lane = {lane.x, lane.bottom() + kThreadGap, lane.width, kThreadHeight};
    drawThread(*row, lane);
    const Point at{lane.x - 8, lane.center().y};
    if (layout_.pitch >= 50 && row == threads.back() && layout_.plot.contains({lane.x, at.y}))
      scene_.labels.push_back({at, elided(row->trackName, at.x - 4), Ink::Muted, Align::Right});
  }
}

bool TimelineRows::drawTracks(Rows rows, const Box& lane) {
  const std::vector<const TimelineRow*> tracks = tracksFitting(rows, lane.height);
  if (tracks.empty()) return false;
  const float pitch = std::min(lane.height / static_cast<float>(tracks.size()), 28.0F);
  for (std::size_t index = 0; index < tracks.size(); ++index) {
    const TimelineRow& row = *tracks[index];
    const float top = std::round(lane.y + pitch * static_cast<float>(index));
    const float bottom = std::round(lane.y + pitch * static_cast<float>(index + 1));
    const Box band{lane.x, top, lane.width, bottom - top - (pitch >= 5 ? 1.0F : 0.0F)};
    if (row.kind == TrackKind::Idle)
      drawBubbles(row, band);
    else
      drawWork(row, band);
    const Point at{lane.x - 8, band.center().y};
    if (row.depth > 0 || !layout_.plot.contains({lane.x, at.y})) continue;
    if (pitch >= kFontPixels)
      scene_.labels.push_back({at, elided(row.trackName, at.x - kTrackNamesLeft), Ink::Muted, Align::Right});
    scene_.hits.push_back({{kTrackNamesLeft, band.y, at.x - kTrackNamesLeft, band.height},
                           [&row] { return shortName(row.trackName); }});
  }
  return true;
}

void TimelineRows::drawWork(const TimelineRow& row, const Box& lane) {
  for (const TimelineSlice& slice : visible(row)) {
    const bool working = isWork(spans_.text(slice.longest.category));
    if (!working && row.depth > 0 && outline_.tracedRows == 0) continue;
    Shape shape{boxOf(slice.startNs, slice.endNs, lane), Ink::Grid};
    if (shape.box.empty()) continue;
    addHit(shape.box, row, slice);
    if (working) {
      const std::string& name = spans_.text(slice.longest.name);
      const Work work = workOf(slice.longest, row.kind);
      work_.insert(work);
      shape.ink = inkOf(work);
      shape.opacity = opacityOf(slice);
      if (!slice.folded && shape.box.width >= 4 && lane.height >= 4) shape.box.width -= 1;
      if (!slice.folded && shape.box.width >= 7 && shape.box.height > kFontPixels)
        if (const std::string text = captionOf(name, work, slice.longest.microbatch, shape.box.width);
            !text.empty())
          addLabelOn(scene_, shape, text);
    }
    addShape(shape);
  }
}

void TimelineRows::drawBubbles(const TimelineRow& row, const Box& lane) {
  std::vector<Shape> tints;
  for (const TimelineSlice& slice : visible(row)) {
    Box box = boxOf(slice.startNs, slice.endNs, lane);
    // A line of work is left over a group's bubble, so that one rank which keeps the rest waiting shows.
    if (row.rankCount > 1 && slice.fill < 0.99F) box = {box.x, box.y + 1, box.width, box.height - 1};
    // Work is drawn a whole pixel wide, and gaps that are nearly nothing must not paint over it.
    const double pixels = static_cast<double>(slice.endNs - slice.startNs) / window_.length() * lane.width;
    if (box.empty() || (slice.folded ? slice.fill < 0.5F : pixels < 0.5)) continue;
    const IdleCause cause = idleCauseNamed(spans_.text(slice.longest.name));
    causes_.insert(cause);
    addHit(box, row, slice);
    const bool roomForStripes = box.width >= 4 && box.height >= 4 && !slice.folded;
    addShape({box, Ink::Background});
    tints.push_back(roomForStripes ? Shape{box, inkOf(cause), Fill::Hatched}
                                   : Shape{box, inkOf(cause), Fill::Solid, 0.35F});
  }
  for (const Shape& tint : tints) addShape(tint);
}

void TimelineRows::drawThread(const TimelineRow& row, const Box& lane) {
  for (const TimelineSlice& slice : visible(row)) {
    const Box box = boxOf(slice.startNs, slice.endNs, lane);
    if (box.empty()) continue;
    addShape({box, Ink::Grey, Fill::Solid, opacityOf(slice)});
    addHit(box, row, slice);
  }
}

void TimelineRows::drawLosses() {
  for (const LossRow& loss : outline_.losses) {
    if (outline_.onAxis(loss.endNs) < window_.low || outline_.onAxis(loss.startNs) > window_.high) continue;
    const Box box = boxOf(loss.startNs, loss.endNs, roomOf(loss.rank, 1));
    if (box.empty()) continue;
    lostRecords_ = true;
    // Under the spans that did survive.
    scene_.shapes.push_back({box, Ink::Bad, Fill::Hatched});
    scene_.hits.push_back({box, [&loss] {
                             return (loss.records == 0 ? "Not recorded\n" : "Records lost\n") +
                                    shortName(loss.reason);
                           }});
  }
}

Box TimelineRows::roomOf(int firstRank, int rankCount) const {
  const int place = outline_.placeOf(firstRank);
  return layout_.rowOf(place, outline_.placeOf(firstRank + rankCount) - place);
}

Work TimelineRows::workOf(const SpanMark& span, TrackKind track) {
  const std::string& name = spans_.text(span.name);
  if (outline_.tracedRows == 0) return workNamed(name);
  const auto [known, isNew] = tracedWork_.try_emplace({span.name, span.category, track});
  if (isNew) known->second = tracedWork(name, spans_.text(span.category), track, outline_.rules);
  return known->second;
}

std::span<const TimelineSlice> TimelineRows::visible(const TimelineRow& row) const {
  const auto first = std::ranges::partition_point(
      row.slices, [&](const TimelineSlice& slice) { return outline_.onAxis(slice.endNs) <= window_.low; });
  return {first, std::partition_point(first, row.slices.end(), [&](const TimelineSlice& slice) {
            return outline_.onAxis(slice.startNs) < window_.high;
          })};
}

Box TimelineRows::boxOf(std::int64_t startNs, std::int64_t endNs, const Box& lane) const {
  const Scale scale = across(layout_.plot, window_);
  const auto xOf = [&](std::int64_t ns) {
    return std::round(scale(std::clamp(outline_.onAxis(ns), window_.low, window_.high)));
  };
  const float left = xOf(startNs);
  return Box{left, lane.y, std::max(xOf(endNs) - left, 1.0F), lane.height}.clippedTo(layout_.plot);
}

void TimelineRows::addShape(const Shape& shape) {
  if (!scene_.shapes.empty()) {
    Shape& last = scene_.shapes.back();
    if (last.ink == shape.ink && last.fill == shape.fill && last.opacity == shape.opacity &&
        last.box.y == shape.box.y && last.box.height == shape.box.height && shape.box.x >= last.box.x &&
        shape.box.x <= last.box.right()) {
      last.box.width = std::max(last.box.right(), shape.box.right()) - last.box.x;
      return;
    }
  }
  scene_.shapes.push_back(shape);
}

void TimelineRows::addHit(const Box& box, const TimelineRow& row, const TimelineSlice& slice) {
  scene_.hits.push_back({box, [spans = &spans_, &row, &slice, traced = outline_.tracedRows > 0] {
                           return tooltipOf(*spans, row, slice, traced);
                         }});
}

}  // namespace weft

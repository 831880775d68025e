#include <fmt/core.h>

#include "views/scene/figures.h"
#include "views/scene/marks.h"
#include "views/scene/timeline/picture.h"

namespace weft {
namespace {

constexpr std::size_t kMostArrows = 1500;

bool inSight(const RowLayout& layout, const Row& row) {
  return layout.areaOf(row).contains(layout.bandOf(row).center());
}

/// A row that is out of sight is pointed at past the edge at which it left.
float yOf(const RowLayout& layout, const Row& row) {
  const float y = layout.bandOf(row).center().y;
  return row.pinned || y >= layout.scrollArea.y ? y : y - layout.pinnedArea.height;
}

void addLinks(Scene& scene, const TimelineFrame& frame, const Links& links, float width, float opacity) {
  if (!links) return;
  const RowLayout& layout = frame.layout;
  std::set<std::array<int, 4>> drawn;
  for (const auto& [kind, from, to] : *links) {
    // A wait ends when what it waited for arrives.
    const bool awaited = kind == LinkKind::Message || kind == LinkKind::Collective;
    const std::int64_t fromNs = from.startNs, toNs = to.startNs + (awaited ? to.durNs : 0);
    if (!frame.touches(std::min(fromNs, toNs), std::max(fromNs, toNs))) continue;
    const Row *tail = layout.rowOf(from.rank, from.track, from.depth),
              *head = layout.rowOf(to.rank, to.track, to.depth);
    if (tail == nullptr || head == nullptr || tail == head) continue;
    const Point start{frame.farXOf(fromNs), yOf(layout, *tail)}, end{frame.farXOf(toNs), yOf(layout, *head)};
    const auto near = [](float pixels) { return static_cast<int>(pixels / 3); };
    if (!drawn.insert({near(start.x), near(start.y), near(end.x), near(end.y)}).second) continue;
    if (drawn.size() > kMostArrows) return;
    const Box& bounds = tail->pinned || head->pinned ? layout.plot : layout.scrollArea;
    addArrow(scene, {{start, end}, Ink::Text, width, opacity}, bounds);
    if (width > 1 && bounds.contains(start)) addMarker(scene, start, Marker::Dot, Ink::Text, 2.5F);
  }
}

void addCriticalPath(Scene& scene, const TimelineFrame& frame) {
  const RowLayout& layout = frame.layout;
  if (!frame.picture.arrangement.criticalPath) return;
  const Band* band = frame.bandOf(layout.rows.front());
  const Box strip = layout.bandOf(layout.rows.front());
  if (band == nullptr || strip.empty()) return;
  if (!band->remark.empty())
    scene.labels.push_back({{strip.x + 4, strip.center().y}, band->remark, Ink::Muted});
  Polyline line{.ink = Ink::Critical, .width = 2};
  for (const CriticalRow& piece : band->critical) {
    const std::int64_t endNs = piece.startNs + piece.durNs;
    if (!frame.touches(piece.startNs, endNs)) continue;
    const bool computes = piece.activity == "compute";
    const Box box = frame.boxOf(piece.startNs, endNs, strip);
    Shape shape{box, computes ? Ink::Critical : inkOf(idleCauseNamed(piece.activity)),
                computes ? Fill::Solid : Fill::Hatched};
    if (box.width >= 4) shape.box.width -= 1;
    scene.shapes.push_back(shape);
    if (computes && box.width >= 14)
      addLabelOn(scene, shape, fmt::format("{}{}", box.width >= 64 ? "rank " : "", piece.rank));
    const auto tooltip = [&piece, computes] {
      return fmt::format("Critical path: {}\n{} on rank {}\nstep {}",
                         computes ? "compute" : describe(idleCauseNamed(piece.activity)),
                         durationText(static_cast<double>(piece.durNs)), piece.rank, piece.step);
    };
    const auto pick = [&piece, endNs] {
      return Pick{{.ranks = {piece.rank}, .time = TimeRange{piece.startNs, endNs}}, "timeline"};
    };
    scene.hits.push_back({box, tooltip, pick});

    const Row* row = layout.rowOf(piece.rank);
    if (row == nullptr || row->pinned) continue;
    const float y = layout.bandOf(*row).bottom() - 1;
    if (!line.points.empty() && line.points.back().y == y) {
      line.points.back().x = box.right();
    } else {
      line.points.push_back({line.points.empty() ? box.x : line.points.back().x, y});
      line.points.push_back({box.right(), y});
    }
  }
  addLineIn(scene, line, layout.scrollArea);
}

void addSelection(Scene& scene, const TimelineFrame& frame) {
  const RowLayout& layout = frame.layout;
  const Selection& selection = frame.viewport.selection;
  if (const std::optional<SpanRow>& span = frame.picture.span) {
    const Row* row = layout.rowOf(span->rank, span->track, span->depth);
    if (row == nullptr || !frame.touches(span->startNs, span->startNs + span->durNs)) return;
    const Box box = frame.boxOf(span->startNs, span->startNs + span->durNs, layout.bandOf(*row));
    addHighlight(scene, box, layout.areaOf(*row));
    if (box.width < 6 && inSight(layout, *row))
      addMarker(scene, {box.center().x, box.y - 3}, Marker::TriangleDown, Ink::Text, 5);
    return;
  }
  if (!selection.time || !frame.touches(selection.time->startNs, selection.time->endNs)) return;
  const float left = frame.farXOf(selection.time->startNs), right = frame.farXOf(selection.time->endNs);
  if (selection.ranks.empty()) {
    addSelectionBand(scene, left, right, layout.plot);
    return;
  }
  const auto isChosen = [&](int rank) { return selection.includesRank(rank); };
  for (const Row* row : layout.visible())
    if (std::ranges::any_of(frame.tree.ranksOf(row->key), isChosen))
      addSelectionBand(
          scene, left, right,
          Box{layout.plot.x, row->y, layout.plot.width, row->height}.clippedTo(layout.areaOf(*row)));
}

}  // namespace

void addOverlays(Scene& scene, const TimelineFrame& frame) {
  addCriticalPath(scene, frame);
  addSelection(scene, frame);
  addLinks(scene, frame, frame.picture.allLinks, 1, 0.6F);
  addLinks(scene, frame, frame.picture.spanLinks, 1.5F, 1);
}

}  // namespace weft

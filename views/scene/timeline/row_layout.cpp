#include "views/scene/timeline/row_layout.h"

#include <algorithm>
#include <cmath>

#include "views/scene/axes.h"

namespace weft {
namespace {

constexpr float kGutter = 150, kTracedGutter = 196;
constexpr float kTallestRank = 84, kNaturalRank = 40, kHeaderRow = 28, kListedRank = 20, kThinnestRow = 3;
constexpr float kLaneHeight = 17, kCounterHeight = 30, kTallestPlot = 520;

constexpr std::size_t kMostListedCounters = 4;

RowKey countersHeading(int rank) { return {RowKey::Kind::Counter, rank, 1, -1}; }

float topOf(const Arrangement& arrangement) {
  return kTimeRulerHeight + kStepRulerHeight + (arrangement.noteRuler ? kNoteRulerHeight : 0) + 2;
}

// Fixed, so that rows stay in place while the legend's entries come and go.
float belowPlot(const Arrangement& arrangement, float width) {
  if (!arrangement.legend) return 2;
  return width < 1500 ? 39 : 22;
}

bool expandsARank(const Arrangement& arrangement) {
  return std::ranges::any_of(arrangement.expanded, &RowKey::isOneRank);
}

}  // namespace

RowLayout::RowLayout(const RankTree& tree, const Arrangement& arrangement, const Viewport& viewport)
    : tree_(tree), rowOfPlace_(tree.ranks().size(), -1) {
  const Size size = viewport.size;
  const float gutter = std::min(tree.traced() ? kTracedGutter : kGutter, std::floor(size.width / 3));
  plot = {gutter, topOf(arrangement), std::max(size.width - gutter - kMargin, 1.0F),
          std::max(size.height - topOf(arrangement) - belowPlot(arrangement, size.width), 8.0F)};
  addPinned(arrangement);
  scrollArea = {plot.x, pinnedArea.bottom(), plot.width, plot.height - pinnedArea.height};
  next_ = 0;
  if (tree.groups().empty())
    addUngrouped(arrangement, viewport.rowZoom);
  else
    addGroups(arrangement, viewport.rowZoom);
  scrollRange = std::max(std::round(static_cast<float>(next_) - scrollArea.height), 0.0F);
  for (Row& row : std::span(rows).subspan(pinnedRows_)) row.y += scrollArea.y - viewport.scroll;
}

float RowLayout::heightFor(const RankTree& tree, const Arrangement& arrangement, float width) {
  const auto count = static_cast<float>(tree.groups().empty() ? tree.ranks().size() : tree.groups().size());
  const float around = topOf(arrangement) + belowPlot(arrangement, width);
  const float fitting =
      around + std::min(kNaturalRank * count, kTallestPlot) + (arrangement.criticalPath ? 24.0F : 0.0F);
  return fitting + RowLayout(tree, arrangement, {{width, fitting}}).scrollRange;
}

void RowLayout::add(const RowKey& key, float height, std::uint8_t indent, bool expandable) {
  const auto top = static_cast<float>(std::round(next_));
  next_ += height;
  rows.push_back({key, top, static_cast<float>(std::round(next_)) - top, indent, false, expandable});
}

void RowLayout::addPinned(const Arrangement& arrangement) {
  if (arrangement.criticalPath) add({RowKey::Kind::CriticalPath}, kListedRank, 0);
  for (const RowKey& key : arrangement.pinned) {
    if (key.kind != RowKey::Kind::Lane)
      add(key, key.kind == RowKey::Kind::Counter ? kCounterHeight : kHeaderRow, 0);
    else if (const TrackRow* track = tree_.track(key.first, static_cast<TrackId>(key.id)))
      addTrack(arrangement, *track, 0);
  }
  constexpr float kMostShare = 0.6F, kGap = 4;
  const float scale = std::min(1.0F, kMostShare * plot.height / std::max(static_cast<float>(next_), 1.0F));
  for (Row& row : rows) {
    const float top = std::round(row.y * scale);
    row = {row.key, plot.y + top, std::round((row.y + row.height) * scale) - top, 0, true, row.expandable};
  }
  pinnedRows_ = rows.size();
  pinnedArea = {plot.x, plot.y, plot.width,
                rows.empty() ? 0 : rows.back().y + rows.back().height + kGap - plot.y};
}

void RowLayout::addUngrouped(const Arrangement& arrangement, float rowZoom) {
  const auto count = static_cast<int>(tree_.ranks().size());
  const float fitting = std::clamp(scrollArea.height / static_cast<float>(std::max(count, 1)),
                                   expandsARank(arrangement) ? kListedRank : 1e-6F, kTallestRank);
  const float pitch = std::min(fitting * rowZoom, kTallestRank);
  rowZoomLimit = kTallestRank / fitting;
  int shared = 1;
  while (shared < count && pitch * static_cast<float>(shared) < kThinnestRow) shared *= 2;
  for (int place = 0; place < count; place += shared) {
    const int members = std::min(shared, count - place), rank = tree_.ranks()[place];
    if (shared == 1) {
      addRank(arrangement, rank, pitch, 0);
      continue;
    }
    std::fill_n(rowOfPlace_.begin() + place, members, static_cast<int>(rows.size()));
    add({RowKey::Kind::Ranks, rank, members}, pitch * static_cast<float>(members), 0);
  }
}

void RowLayout::addGroups(const Arrangement& arrangement, float rowZoom) {
  const auto pitchFor = [&](std::size_t count) {
    return std::min(std::max(scrollArea.height / static_cast<float>(count), kListedRank) * rowZoom,
                    kTallestRank);
  };
  const float groupPitch = pitchFor(tree_.groups().size()),
              rankPitch = pitchFor(tree_.groups().size() + tree_.ranks().size());
  rowZoomLimit = kTallestRank / kListedRank;
  for (int index = 0; index < std::ssize(tree_.groups()); ++index) {
    const bool expanded = arrangement.expanded.contains(RowKey::ofGroup(index));
    const std::vector<int>& ranks = tree_.groups()[index].ranks;
    // The longest work of many ranks hides their shorter kinds, so one of them shows whole where there is
    // room.
    const bool sampled = !expanded && ranks.size() > 2 && groupPitch >= 2 * kListedRank;
    const float samplePitch = sampled ? std::max(std::round(groupPitch / 3), kLaneHeight) : 0;
    const auto heading = static_cast<int>(rows.size());
    add(RowKey::ofGroup(index), expanded ? std::min(groupPitch, kHeaderRow) : groupPitch - samplePitch, 0,
        true);
    for (const int rank : ranks) {
      if (expanded || (sampled && rank == ranks.front()))
        addRank(arrangement, rank, expanded ? rankPitch : samplePitch, 1);
      else
        rowOfPlace_[tree_.placeOf(rank)] = heading;
    }
  }
}

void RowLayout::addRank(const Arrangement& arrangement, int rank, float pitch, std::uint8_t indent) {
  const bool expanded = arrangement.expanded.contains(RowKey::ofRank(rank));
  rowOfPlace_[tree_.placeOf(rank)] = static_cast<int>(rows.size());
  add(RowKey::ofRank(rank), expanded ? std::min(pitch, kHeaderRow) : pitch, indent, true);
  if (!expanded) return;
  for (const TrackRow* track : tree_.tracksOf(rank)) addTrack(arrangement, *track, indent + 1);
  std::span<const RankCounter> counters = tree_.countersOf(rank);
  if (counters.size() > kMostListedCounters) {
    add(countersHeading(rank), kLaneHeight, indent + 1, true);
    if (!arrangement.expanded.contains(countersHeading(rank))) counters = {};
  }
  for (const RankCounter& counter : counters)
    add({RowKey::Kind::Counter, rank, 1, static_cast<std::int64_t>(counter.id)}, kCounterHeight, indent + 1);
  next_ += 4;
}

void RowLayout::addTrack(const Arrangement& arrangement, const TrackRow& track, std::uint8_t indent) {
  const bool all = arrangement.expanded.contains(RowKey::ofLane(track.rank, track.id));
  for (int depth = 0; depth < (all ? track.depths : std::min(track.depths, kTracedDepths)); ++depth)
    add(RowKey::ofLane(track.rank, track.id, depth), kLaneHeight, indent,
        depth == 0 && track.depths > kTracedDepths);
  next_ += 2;
}

std::vector<const Row*> RowLayout::visible(float margin) const {
  std::vector<const Row*> found;
  for (const Row& row : rows)
    if (row.height > 0 &&
        (row.pinned || (row.y + row.height > scrollArea.y - margin && row.y < scrollArea.bottom() + margin)))
      found.push_back(&row);
  return found;
}

const Row* RowLayout::rowAt(float y) const {
  for (const Row& row : rows)
    if (y >= row.y && y < row.y + row.height && areaOf(row).contains({plot.x, y})) return &row;
  return nullptr;
}

const Row* RowLayout::rowOf(int rank, TrackId track, int depth) const {
  const int place = tree_.placeOf(rank);
  if (place < 0) return nullptr;
  const RowKey lane = RowKey::ofLane(rank, track, depth);
  const Row* best = &rows[rowOfPlace_[place]];
  for (const Row* row = best + 1; row != rows.data() + rows.size() && row->key.kind == RowKey::Kind::Lane;
       ++row)
    if (row->key == lane) best = row;
  const bool inSight = best->y + best->height > scrollArea.y && best->y < scrollArea.bottom();
  for (const Row& row : std::span(rows).first(pinnedRows_)) {
    if (row.key == lane && (!inSight || best->key != lane)) return &row;
    if (row.key == RowKey::ofRank(rank) && (!inSight || best->key.kind == RowKey::Kind::Group)) best = &row;
  }
  return best;
}

Box RowLayout::bandOf(const Row& row) const {
  const float padding = row.key.kind == RowKey::Kind::Lane ? 0 : std::min(std::floor(row.height / 10), 4.0F);
  return {plot.x, row.y + padding, plot.width,
          row.height - std::max(2 * padding, row.height >= 8 ? 1.0F : 0.0F)};
}

}  // namespace weft

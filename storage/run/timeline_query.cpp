#include "storage/run/timeline_query.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "storage/run/schema.h"
#include "storage/run/zoom_series.h"

namespace weft {
namespace {

constexpr int kMaxPixels = 1 << 16;

float fillOf(double coveredNs, std::int64_t widthNs, std::size_t lanes) {
  return static_cast<float>(
      std::min(1.0, coveredNs / static_cast<double>(widthNs) / static_cast<double>(lanes)));
}

/// Spans that are as wide as a cell, or alone in theirs, keep their exact times.
std::vector<TimelineSlice> laneSlices(const CellGrid& grid) {
  std::vector<TimelineSlice> slices;
  std::int64_t endNs = grid.startNs();
  for (const ZoomCell& cell : grid.cells()) {
    const std::int64_t startNs = std::exchange(endNs, endNs + grid.cellNs());
    if (!cell.used) continue;
    const SpanMark& span = cell.longest;
    const bool continues = !slices.empty() && slices.back().longest == span;
    const std::int64_t others = cell.count - (span.startNs >= startNs ? 1 : 0);
    const bool exact = others == 0 || span.durNs >= grid.cellNs();
    if (exact && continues) {
      slices.back().count += cell.count;
    } else if (exact) {
      slices.push_back({span.startNs, span.startNs + span.durNs, false, cell.count, 1, span});
    } else {
      slices.push_back({startNs, endNs, true, cell.count, fillOf(cell.coveredNs, grid.cellNs(), 1), span});
    }
  }
  // A span that was not the longest in its first cell was counted there; it has to stand for itself.
  for (std::size_t index = 1; index < slices.size(); ++index) {
    if (slices[index].folded || slices[index].count > 0 || slices[index - 1].count < 2) continue;
    --slices[index - 1].count;
    ++slices[index].count;
  }
  return slices;
}

std::vector<TimelineSlice> groupSlices(const CellGrid& grid, std::size_t lanes) {
  std::vector<TimelineSlice> slices;
  std::int64_t endNs = grid.startNs();
  for (const ZoomCell& cell : grid.cells()) {
    const std::int64_t startNs = std::exchange(endNs, endNs + grid.cellNs());
    if (!cell.used) continue;
    const float fill = fillOf(cell.coveredNs, grid.cellNs(), lanes);
    if (!slices.empty() && slices.back().longest == cell.longest && slices.back().fill == fill) {
      slices.back().endNs = endNs;
      slices.back().count += cell.count;
    } else {
      slices.push_back({startNs, endNs, true, cell.count, fill, cell.longest});
    }
  }
  return slices;
}

class TimelineReader {
public:
  TimelineReader(Database& database, const TimelineQuery& query) : database_(database), query_(query) {
    const std::int64_t startNs = std::clamp(query.startNs, -kMaxTimeNs, kMaxTimeNs - 1);
    const std::int64_t endNs = std::clamp(query.endNs, startNs + 1, kMaxTimeNs);
    const double pixelNs = static_cast<double>(endNs - startNs) / query.pixels;
    while (level_ < kTopZoomLevel && std::ldexp(1.0, 2 * level_) < 0.75 * pixelNs) ++level_;
    firstCell_ = startNs >> (2 * level_);
    cells_ = ((endNs - 1) >> (2 * level_)) - firstCell_ + 1;
  }

  Timeline read() {
    const std::int64_t size = query_.ranksPerRow, firstRank = std::max(query_.firstRank, 0);
    const std::int64_t endRank = std::int64_t{query_.firstRank} + query_.rankCount;
    std::vector<Lane> lanes;
    if (!query_.group.empty())
      lanes = readLanes(database_, query_.group);
    else if (endRank > firstRank)
      lanes = readLanes(database_, firstRank / size * size, (endRank + size - 1) / size * size - 1);
    std::erase_if(lanes, [&](const Lane& lane) { return lane.kind == TrackKind::Main && !query_.main; });

    Timeline timeline{.cellNs = std::int64_t{1} << (2 * level_)};
    timeline.rows = size == 1 && query_.group.empty() ? laneRows(lanes) : groupRows(lanes);
    for (const TimelineRow& row : timeline.rows) {
      for (const TimelineSlice& slice : row.slices) {
        timeline.names.try_emplace(slice.longest.name);
        timeline.names.try_emplace(slice.longest.category);
      }
    }
    for (auto& [id, text] : timeline.names) {
      Rows rows = database_.select("SELECT text FROM string WHERE id = ?", id);
      if (rows.next()) text = rows.text();
    }
    return timeline;
  }

private:
  using Lanes = std::vector<const Lane*>;

  static std::map<SeriesKey, Lanes> inGroups(const Lanes& lanes, int size) {
    std::map<SeriesKey, Lanes> groups;
    for (const Lane* lane : lanes) groups[SeriesKey::groupOf(*lane, size)].push_back(lane);
    return groups;
  }

  std::vector<TimelineRow> laneRows(const std::vector<Lane>& lanes) {
    std::vector<TimelineRow> rows;
    for (const Lane& lane : lanes) {
      if (lane.depth > query_.maxDepth || (lane.kind == TrackKind::Thread && !query_.threads)) continue;
      if (lane.depth < query_.minDepth) continue;
      if (!query_.tracks.empty() && std::ranges::count(query_.tracks, lane.track) == 0) continue;
      CellGrid grid(level_, firstCell_, cells_);
      foldLanes({&lane}, 1, grid);
      rows.push_back({lane.rank, 1, lane.kind, lane.track, lane.trackName, lane.depth, laneSlices(grid)});
    }
    return rows;
  }

  std::vector<TimelineRow> groupRows(const std::vector<Lane>& lanes) {
    Lanes shown;
    for (const Lane& lane : lanes)
      if (joinsGroups(lane)) shown.push_back(&lane);
    std::vector<TimelineRow> rows;
    for (const auto& [key, members] :
         inGroups(shown, query_.group.empty() ? query_.ranksPerRow : kMaxRanks)) {
      CellGrid grid(level_, firstCell_, cells_);
      foldLanes(members, key.rankCount, grid);
      const int rankCount = members.back()->rank - key.firstRank + 1;
      rows.push_back({key.firstRank, rankCount, key.kind, TrackId{}, std::string(toString(key.kind)), 0,
                      groupSlices(grid, members.size())});
    }
    std::ranges::stable_sort(rows, {}, &TimelineRow::firstRank);
    return rows;
  }

  /// Whether the query wants all ranks of a stored group.
  bool isAskedFor(const SeriesKey& key) const {
    const auto from = [this](int rank) { return std::ranges::lower_bound(query_.group, rank); };
    return query_.group.empty() || from(key.firstRank + key.rankCount) - from(key.firstRank) == key.rankCount;
  }

  /// Uses the largest stored groups of at most `maxSize` ranks.
  void foldLanes(const Lanes& lanes, int maxSize, CellGrid& grid) {
    const auto above = std::ranges::upper_bound(kZoomGroupSizes, maxSize);
    if (above == kZoomGroupSizes.begin()) {
      for (const Lane* lane : lanes) fold(readSeries(database_, SeriesKey::of(*lane)), {lane}, grid);
      return;
    }
    const int size = *std::prev(above);
    for (const auto& [key, members] : inGroups(lanes, size)) {
      if (const ZoomSeries series = isAskedFor(key) ? readSeries(database_, key) : ZoomSeries{};
          series.id != 0)
        fold(series, members, grid);
      else
        foldLanes(members, size - 1, grid);
    }
  }

  void fold(ZoomSeries series, const Lanes& lanes, CellGrid& grid) {
    series.lanes = lanes;
    foldSeries(database_, series, level_, grid.startNs(), grid.endNs(), grid);
  }

  Database& database_;
  const TimelineQuery& query_;
  int level_ = 0;
  std::int64_t firstCell_ = 0, cells_ = 0;
};

}  // namespace

Timeline readTimeline(Database& database, const TimelineQuery& query) {
  if (query.pixels < 1 || query.pixels > kMaxPixels)
    throw std::invalid_argument(
        fmt::format("A timeline is 1 to {} pixels wide, not {}.", kMaxPixels, query.pixels));
  if (query.ranksPerRow < 1 || !std::has_single_bit(static_cast<unsigned>(query.ranksPerRow)))
    throw std::invalid_argument(
        fmt::format("A timeline row holds a power of two of ranks, not {}.", query.ranksPerRow));
  return TimelineReader(database, query).read();
}

}  // namespace weft

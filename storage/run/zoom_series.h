#pragma once
#include "storage/run/lanes.h"
#include "storage/run/zoom_cells.h"

namespace weft {

/// What one set of zoom levels covers: a lane, or the top lanes of one kind in a group of ranks.
struct SeriesKey {
  std::int64_t lane = 0;  ///< 0 for a group.
  TrackKind kind = TrackKind::Main;
  int firstRank = 0, rankCount = 1;
  auto operator<=>(const SeriesKey&) const = default;

  static SeriesKey of(const Lane& lane) { return {lane.id, lane.kind, lane.rank, 1}; }
  static SeriesKey groupOf(const Lane& lane, int size) {
    return {0, lane.kind, lane.rank / size * size, size};
  }
};

/// Whether the rows of groups show this lane.
inline bool joinsGroups(const Lane& lane) { return lane.depth == 0 && lane.kind != TrackKind::Thread; }

/// A tile is settled if it is no coarser than `topLevel` and ends by `sealedNs`. A settled tile is either
/// stored or sparse. Of any other tile only some descendants may be stored.
struct ZoomSeries {
  std::int64_t id = 0;  ///< 0 if nothing is stored.
  int topLevel = 0;
  std::int64_t sealedNs = std::numeric_limits<std::int64_t>::min();
  std::vector<const Lane*> lanes;

  bool isSettled(TileKey tile) const { return tile.level <= topLevel && tile.endNs() <= sealedNs; }
};

/// Without its lanes.
ZoomSeries readSeries(Database& database, const SeriesKey& key);

/// Folds into `grid` all that the series has in [startNs, endNs), from tiles where it can and else from
/// spans. Both times are edges of tiles of `level`, or of the grid.
void foldSeries(Database& database, const ZoomSeries& series, int level, std::int64_t startNs,
                std::int64_t endNs, CellGrid& grid);

}  // namespace weft

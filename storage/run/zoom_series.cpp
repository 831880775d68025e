#include "storage/run/zoom_series.h"

#include <algorithm>

namespace weft {
namespace {

class SeriesFolder {
public:
  SeriesFolder(Database& database, const ZoomSeries& series, CellGrid& grid)
      : database_(database), series_(series), grid_(grid) {}

  void fold(TileKey tile) {
    if (tile.endNs() <= grid_.startNs() || tile.startNs() >= grid_.endNs()) return;
    if (series_.isSettled(tile)) {
      if (!foldStored(tile)) needSpans(tile);
    } else if (tile.level == 0 || tile.startNs() >= series_.sealedNs || !hasFinerTiles(tile)) {
      needSpans(tile);
    } else {
      for (const TileKey child : tile.children()) fold(child);
    }
  }

  /// Neighbouring tiles that need their spans are read as one range.
  void readSpans() {
    if (fromNs_ >= toNs_) return;
    for (const Lane* lane : series_.lanes)
      visitMarks(database_, *lane, fromNs_, toNs_, [this](const SpanMark& span) {
        grid_.add(span, fromNs_, toNs_);
        return true;
      });
    fromNs_ = toNs_;
  }

private:
  bool foldStored(TileKey tile) {
    Rows rows =
        database_.select("SELECT cells FROM zoom_tile WHERE series = ? AND level = ? AND position = ?",
                         series_.id, tile.level, tile.position);
    if (!rows.next()) return false;
    if (!grid_.addEncoded(tile, rows.bytes())) database_.failAsDamaged("a zoom level cannot be decoded");
    return true;
  }

  /// Keeps a view far wider than the run from walking through all the empty tiles around it.
  bool hasFinerTiles(TileKey tile) {
    if (tile.level <= series_.topLevel || tile.endNs() > series_.sealedNs) return true;
    return database_.number(
               "SELECT 1 FROM zoom_tile WHERE series = ? AND level = ? AND position BETWEEN ? AND ?",
               series_.id, series_.topLevel, TileKey::at(series_.topLevel, tile.startNs()).position,
               TileKey::at(series_.topLevel, tile.endNs() - 1).position) != 0;
  }

  void needSpans(TileKey tile) {
    const std::int64_t startNs = std::max(tile.startNs(), grid_.startNs());
    if (startNs != toNs_) {
      readSpans();
      fromNs_ = startNs;
    }
    toNs_ = std::min(tile.endNs(), grid_.endNs());
  }

  Database& database_;
  const ZoomSeries& series_;
  CellGrid& grid_;
  std::int64_t fromNs_ = 0, toNs_ = 0;
};

}  // namespace

ZoomSeries readSeries(Database& database, const SeriesKey& key) {
  const std::string_view kind = toString(key.kind);
  Rows rows = database.select(
      "SELECT id, top_level, sealed_ns FROM zoom_series "
      "WHERE lane = ? AND kind = ? AND first_rank = ? AND rank_count = ?",
      key.lane, kind, key.firstRank, key.rankCount);
  if (!rows.next()) return {};
  return {rows.integer(), std::clamp(rows.smallInteger(), 0, kTopZoomLevel), rows.integer(), {}};
}

void foldSeries(Database& database, const ZoomSeries& series, int level, std::int64_t startNs,
                std::int64_t endNs, CellGrid& grid) {
  SeriesFolder folder(database, series, grid);
  const std::int64_t last = TileKey::at(level, endNs - 1).position;
  for (TileKey tile = TileKey::at(level, startNs); tile.position <= last; ++tile.position) folder.fold(tile);
  folder.readSpans();
}

}  // namespace weft

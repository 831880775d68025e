// The input is a level, the tile's side of time 0, and a stored tile.
#include "storage/run/zoom_cells.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size < 2) return 0;
  const weft::TileKey tile{data[0] % (weft::kTopZoomLevel + 1), -(data[1] % 2)};
  weft::CellGrid grid(tile);
  grid.addEncoded(tile, {reinterpret_cast<const char*>(data) + 2, size - 2});
  weft::CellGrid(weft::TileKey::at(weft::kTopZoomLevel, tile.startNs())).add(grid);
  return 0;
}

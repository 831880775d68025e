#pragma once
#include "views/scene/timeline/picture.h"
#include "views/scene/timeline/run_worker.h"

namespace weft {

/// Keeps the bands of the rows in and near sight up with the viewport. An old band is shown, stretched, until
/// its successor has been read, so a frame never waits for the file.
class BandCache {
public:
  BandCache(const std::filesystem::path& file, const RunWorker::Host& host);

  /// Takes what has been read into `picture`, and asks for what it lacks. Returns whether it changed.
  bool update(TimelinePicture& picture, const Viewport& viewport, const Highlight& highlight);
  /// For when the keys of rows come to mean other ranks.
  void clear(TimelinePicture& picture);
  bool busy() const { return worker_.busy(); }

private:
  Bands arrived_;
  std::map<RowKey, std::uint64_t> turns_;  ///< When each was last read.
  std::uint64_t turn_ = 0;
  BandQuery asked_;
  bool failed_ = false;
  RunWorker worker_;
};

}  // namespace weft

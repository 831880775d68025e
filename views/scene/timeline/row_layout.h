#pragma once
#include "views/scene/timeline/rank_tree.h"

namespace weft {

inline constexpr float kTimeRulerHeight = 18, kStepRulerHeight = 19, kNoteRulerHeight = 17;
/// Lower rows have no name of their own, and no controls.
inline constexpr float kReadableRow = 13;

/// What a person has done to a timeline's rows.
struct Arrangement {
  std::set<RowKey> expanded;  ///< Groups, ranks, and tracks whose deepest rows show too.
  std::vector<RowKey> pinned;
  bool criticalPath = false, noteRuler = false, legend = true;
};

struct Row {
  RowKey key;
  float y = 0, height = 0;
  std::uint8_t indent = 0;
  bool pinned = false, expandable = false;
};

/// Where a timeline's rows lie. Ungrouped ranks all fit until they are stretched or one is expanded; when
/// there are too many for that, neighbours share a row.
class RowLayout {
public:
  RowLayout(const RankTree& tree, const Arrangement& arrangement, const Viewport& viewport);

  static float heightFor(const RankTree& tree, const Arrangement& arrangement, float width);

  /// The pinned rows, and then those that reach within `margin` pixels of the plot.
  std::vector<const Row*> visible(float margin = 0) const;
  const Row* rowAt(float y) const;
  /// The row that comes nearest to showing a lane: its own, its rank's or its group's. Null for a rank that
  /// is not on the timeline.
  const Row* rowOf(int rank, TrackId track = {}, int depth = 0) const;
  /// The part of the plot in which a row can be seen.
  const Box& areaOf(const Row& row) const { return row.pinned ? pinnedArea : scrollArea; }
  /// A row's part of the plot, less its padding. It may pass its area's edges.
  Box bandOf(const Row& row) const;

  Box plot, pinnedArea, scrollArea;
  float scrollRange = 0, rowZoomLimit = 1;
  std::vector<Row> rows;

private:
  void addPinned(const Arrangement& arrangement);
  void addUngrouped(const Arrangement& arrangement, float rowZoom);
  void addGroups(const Arrangement& arrangement, float rowZoom);
  void addRank(const Arrangement& arrangement, int rank, float pitch, std::uint8_t indent);
  void addTrack(const Arrangement& arrangement, const TrackRow& track, std::uint8_t indent);
  void add(const RowKey& key, float height, std::uint8_t indent, bool expandable = false);

  const RankTree& tree_;
  std::size_t pinnedRows_ = 0;
  std::vector<int> rowOfPlace_;
  double next_ = 0;
};

}  // namespace weft

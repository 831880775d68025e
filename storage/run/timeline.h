#pragma once
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "storage/run/run_types.h"

namespace weft {

struct TimelineQuery {
  std::int64_t startNs = 0, endNs = 0;
  int pixels = 1000;  ///< The window's width; at most 65,536.
  int firstRank = 0, rankCount = std::numeric_limits<int>::max();
  /// 1 gives rows for each track and depth of each rank. A larger power of two gives, for each aligned group
  /// of that many ranks, one row for the top depth of each of its Main, Device and Idle tracks.
  int ranksPerRow = 1;
  int maxDepth = std::numeric_limits<int>::max();  ///< Deeper rows are left out.
  bool threads = true;                             ///< Whether to include tracks of kind Thread.
  bool main = true;                                ///< Likewise for Main.
  int minDepth = 0;
  std::vector<TrackId> tracks;  ///< If any, only these; not for groups.
  /// If any, these ranks in ascending order are the one group, in place of the ranks given above.
  std::vector<int> group;
};

/// Enough of a span to draw and label it. RunReader::spanAt(track, depth, startNs) gives the rest.
struct SpanMark {
  std::int64_t startNs = 0, durNs = 0;
  NameId name{}, category{};
  int rank = 0;
  TrackId track{};
  std::int64_t step = -1;
  int microbatch = -1, peer = -1;
  bool passive = false;  ///< A wait, or a range on a device. Work counts as longer than any of these.
  bool operator==(const SpanMark&) const = default;
};

/// One rectangle: a single span at its exact times, or, if folded, a few pixels that stand for several.
struct TimelineSlice {
  std::int64_t startNs = 0, endNs = 0;
  bool folded = false;     ///< Always so in the row of a group.
  std::int64_t count = 1;  ///< Spans that start in it, those too small to show beside a long one included.
  float fill = 1;          ///< The share of its time, and of the group's ranks, that spans cover.
  SpanMark longest;        ///< The span itself, or the longest that touches it: an outlier is never hidden.
};

struct TimelineRow {
  int firstRank = 0, rankCount = 1;
  TrackKind kind = TrackKind::Main;
  TrackId track{};  ///< 0 for a group.
  std::string trackName;
  int depth = 0;
  std::vector<TimelineSlice> slices;  ///< In time order, at most about one a pixel. They may pass the window.
};

struct Timeline {
  std::int64_t cellNs = 1;        ///< The width of a folded slice: a power of two, from 0.75 to 3 pixels.
  std::vector<TimelineRow> rows;  ///< By rank, kind, track and depth; rows with nothing in the window too.
  std::map<NameId, std::string> names;  ///< Every name and category that the slices use.

  const std::string& text(NameId id) const { return names.at(id); }
};

}  // namespace weft

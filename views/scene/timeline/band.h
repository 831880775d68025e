#pragma once
#include "views/scene/activities.h"
#include "views/scene/timeline/rank_tree.h"

namespace weft {

/// A kind of Work, an IdleCause after those, or a wait.
using Look = std::uint8_t;
inline constexpr Look kFirstIdleLook = kWorkCount, kWaitLook = kFirstIdleLook + kIdleCauseCount;
inline constexpr std::uint8_t kFullLevel = 8;

/// One rectangle of a row: a span, or neighbours too narrow to tell apart.
struct Piece {
  std::int64_t startNs = 0, endNs = 0;
  std::uint32_t slice = 0;  ///< The longest in it.
  Look look = kWaitLook;
  std::uint8_t level = kFullLevel;  ///< How much of its time spans cover, in eighths.
  bool single = false;              ///< It is that slice's span, or the same action on a group's ranks.
  bool dimmed = false;
};

/// Slices that do not overlap, ready to draw.
struct Layer {
  enum class Role : std::uint8_t { Work, Idle, Communication };
  Role role = Role::Work;
  std::vector<TimelineSlice> slices;
  std::vector<Piece> pieces;
  std::vector<std::uint32_t> outliers;  ///< Slices far longer than nearly all others.
};

/// What stands out from the rest, if anything.
struct Highlight {
  SpanPattern pattern;
  std::optional<int> microbatch;
  bool operator==(const Highlight&) const = default;
};

struct BandQuery {
  std::int64_t startNs = 0, endNs = 1;
  int pixels = 1;
  int mostPieces = 1;
  Highlight highlight;
  std::int64_t revision = 0;

  double pixelNs() const { return static_cast<double>(endNs - startNs) / pixels; }
};

/// What one row shows of a stretch of time. All that is slow to work out is done when it is read.
struct Band {
  BandQuery query;
  std::vector<Layer> layers;  ///< From the bottom up.
  std::map<NameId, std::string> names;
  std::vector<CounterCell> samples;
  std::vector<CriticalRow> critical;
  std::string remark;  ///< Why there is nothing to show.

  const std::string& text(NameId id) const { return names.at(id); }
};

Band readBand(const RunReader& run, const RankTree& tree, const RowKey& key, const BandQuery& query);

/// The query for each of `rows` rows, so that a picture of `window` has about `mostShapes` at most.
/// It takes in `margin` screens on each side.
BandQuery bandQueryFor(const RunOutline& outline, Range window, float width, std::size_t rows, int mostShapes,
                       double margin);

Ink inkOfLook(Look look);

}  // namespace weft

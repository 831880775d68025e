#pragma once
#include <set>

#include "storage/run/span_finder.h"
#include "views/scene/run_outline.h"

namespace weft {

enum class Grouping : std::uint8_t { None, Node, Stage, Replica };

/// Names one row of a timeline.
struct RowKey {
  enum class Kind : std::uint8_t { CriticalPath, Group, Ranks, Lane, Counter };
  Kind kind = Kind::Ranks;
  int first = 0;        ///< A group's index, or else a rank.
  int count = 1;        ///< Of neighbouring ranks that share the row.
  std::int64_t id = 0;  ///< A TrackId, or a counter's NameId.
  int depth = 0;
  auto operator<=>(const RowKey&) const = default;

  static RowKey ofGroup(int index) { return {Kind::Group, index}; }
  static RowKey ofRank(int rank) { return {Kind::Ranks, rank}; }
  static RowKey ofLane(int rank, TrackId track, int depth = 0) {
    return {Kind::Lane, rank, 1, static_cast<std::int64_t>(track), depth};
  }
  bool isOneRank() const { return kind == Kind::Ranks && count == 1; }
};

/// What is known of a run's ranks beyond its outline.
struct RankFacts {
  std::vector<int> replicas;  ///< Of each rank; -1 where unknown.
  std::vector<RankCounter> counters;
};

RankFacts rankFactsOf(const RunReader& run);

/// The ranks on a timeline, their groups, and what each expands into.
class RankTree {
public:
  struct Group {
    std::string name;
    std::vector<int> ranks;
  };

  /// Shows `chosen` ranks, or all if there are none. Without a grouping, few ranks stand alone and many go by
  /// stage or node.
  RankTree(std::shared_ptr<const RunOutline> outline, RankFacts facts, std::optional<Grouping> grouping,
           const std::vector<int>& chosen = {});

  const RunOutline& outline() const { return *outline_; }
  const std::shared_ptr<const RunOutline>& sharedOutline() const { return outline_; }
  const RankFacts& facts() const { return facts_; }
  const std::vector<int>& ranks() const { return ranks_; }
  Grouping grouping() const { return grouping_; }
  /// Whether the run says enough for a grouping.
  bool offers(Grouping grouping) const { return offered_.contains(grouping); }
  const std::vector<Group>& groups() const { return groups_; }
  /// -1 if there are no groups, or the rank is not shown.
  int groupOf(int rank) const;
  /// The rank's index in ranks(), or -1.
  int placeOf(int rank) const;
  /// Whether kernels and calls have rows, and not only the engine's actions.
  bool traced() const { return outline_->tracedRows > 0; }

  /// Streams first, and no idle track.
  std::vector<const TrackRow*> tracksOf(int rank) const;
  /// The tracks that the rank's own row sums up, its idle one included.
  std::vector<TrackId> summaryTracksOf(int rank) const;
  const TrackRow* track(int rank, TrackId id) const;
  std::span<const RankCounter> countersOf(int rank) const;
  std::span<const int> ranksOf(const RowKey& key) const;
  std::string nameOf(const RowKey& key) const;
  /// Such as "stage 1, replica 0, node7".
  std::string whereIs(int rank) const;

private:
  std::span<const TrackRow> allTracksOf(int rank) const;
  std::string nodeOf(int rank) const;
  std::vector<Group> groupsBy(Grouping grouping) const;

  std::shared_ptr<const RunOutline> outline_;
  RankFacts facts_;
  std::vector<int> ranks_;
  std::set<Grouping> offered_{Grouping::None};
  Grouping grouping_ = Grouping::None;
  std::vector<Group> groups_;
  std::vector<int> groupOfPlace_;
};

}  // namespace weft

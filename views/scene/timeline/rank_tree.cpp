#include "views/scene/timeline/rank_tree.h"

#include <fmt/format.h>

#include <algorithm>

#include "profiler/analysis/rank_places.h"

namespace weft {
namespace {

constexpr std::size_t kMostUngrouped = 32;

int valueOf(const std::vector<int>& byRank, int rank) {
  return rank >= 0 && rank < std::ssize(byRank) ? byRank[rank] : -1;
}

}  // namespace

RankFacts rankFactsOf(const RunReader& run) { return {placesOf(run).replicas, SpanFinder(run).counters()}; }

RankTree::RankTree(std::shared_ptr<const RunOutline> outline, RankFacts facts,
                   std::optional<Grouping> grouping, const std::vector<int>& chosen)
    : outline_(std::move(outline)), facts_(std::move(facts)) {
  for (int place = 0; place < outline_->places(); ++place)
    if (const int rank = outline_->rankAt(place); chosen.empty() || std::ranges::binary_search(chosen, rank))
      ranks_.push_back(rank);
  for (const Grouping one : {Grouping::Node, Grouping::Stage, Grouping::Replica})
    // An import gives each file that names no host a host of its own.
    if (const std::size_t groups = groupsBy(one).size();
        groups > 1 && (one != Grouping::Node || groups < ranks_.size()))
      offered_.insert(one);
  if (!grouping && ranks_.size() > kMostUngrouped)
    grouping = offers(Grouping::Stage) ? Grouping::Stage : Grouping::Node;
  if (grouping && offers(*grouping)) grouping_ = *grouping;
  groups_ = groupsBy(grouping_);
  groupOfPlace_.assign(ranks_.size(), -1);
  for (int index = 0; index < std::ssize(groups_); ++index)
    for (const int rank : groups_[index].ranks) groupOfPlace_[placeOf(rank)] = index;
}

std::vector<RankTree::Group> RankTree::groupsBy(Grouping grouping) const {
  if (grouping == Grouping::None) return {};
  std::map<std::string, int> nodes;
  std::map<unsigned, Group> groups;  // Ranks of no group, numbered -1, come last.
  for (const int rank : ranks_) {
    const std::string node = grouping == Grouping::Node ? nodeOf(rank) : "";
    int number = valueOf(grouping == Grouping::Stage ? outline_->stages : facts_.replicas, rank);
    if (grouping == Grouping::Node) number = node.empty() ? -1 : nodes.try_emplace(node, rank).first->second;
    Group& group = groups[static_cast<unsigned>(number)];
    if (group.ranks.empty() && number < 0) group.name = "others";
    if (group.ranks.empty() && number >= 0)
      group.name = node.empty()
                       ? fmt::format("{} {}", grouping == Grouping::Stage ? "stage" : "replica", number)
                       : node;
    group.ranks.push_back(rank);
  }
  std::vector<Group> ordered;
  for (auto& [number, group] : groups) ordered.push_back(std::move(group));
  return ordered;
}

int RankTree::placeOf(int rank) const {
  const auto found = std::ranges::lower_bound(ranks_, rank);
  return found != ranks_.end() && *found == rank ? static_cast<int>(found - ranks_.begin()) : -1;
}

int RankTree::groupOf(int rank) const { return valueOf(groupOfPlace_, placeOf(rank)); }

std::span<const TrackRow> RankTree::allTracksOf(int rank) const {
  const auto found = std::ranges::equal_range(outline_->tracks, rank, {}, &TrackRow::rank);
  return {found.begin(), found.end()};
}

std::string RankTree::nodeOf(int rank) const {
  const std::span<const TrackRow> tracks = allTracksOf(rank);
  return tracks.empty() || tracks.front().kind == TrackKind::Idle ? "" : tracks.front().host;
}

std::vector<const TrackRow*> RankTree::tracksOf(int rank) const {
  std::vector<const TrackRow*> tracks;
  for (const TrackKind kind : {TrackKind::Device, TrackKind::Main, TrackKind::Thread})
    for (const TrackRow& track : allTracksOf(rank))
      if (track.kind == kind && track.depths > 0) tracks.push_back(&track);
  // A stream's ranges and waits are named after it, and go under it.
  for (auto stream = tracks.begin(); stream != tracks.end() && (*stream)->kind == TrackKind::Device;) {
    const std::string prefix = (*stream)->name + " ";
    stream = std::stable_partition(stream + 1, tracks.end(), [&](const TrackRow* track) {
      return track->kind == TrackKind::Thread && track->name.starts_with(prefix);
    });
  }
  return tracks;
}

std::vector<TrackId> RankTree::summaryTracksOf(int rank) const {
  const std::vector<const TrackRow*> tracks = tracksOf(rank);
  // The engine's actions on a GPU say more than their kernels.
  const auto isActions = [&](const TrackRow* track) {
    return track->kind == TrackKind::Device && track->name == "device" && !outline_->info.settings.empty();
  };
  const bool hasActions = std::ranges::any_of(tracks, isActions);
  std::vector<TrackId> ids;
  for (const TrackRow* track : tracks)
    if (hasActions ? isActions(track) : track->kind == tracks.front()->kind) ids.push_back(track->id);
  for (const TrackRow& track : allTracksOf(rank))
    if (track.kind == TrackKind::Idle) ids.push_back(track.id);
  return ids;
}

const TrackRow* RankTree::track(int rank, TrackId id) const {
  for (const TrackRow& track : allTracksOf(rank))
    if (track.id == id) return &track;
  return nullptr;
}

std::span<const RankCounter> RankTree::countersOf(int rank) const {
  const auto found = std::ranges::equal_range(facts_.counters, rank, {}, &RankCounter::rank);
  return {found.begin(), found.end()};
}

std::span<const int> RankTree::ranksOf(const RowKey& key) const {
  if (key.kind == RowKey::Kind::CriticalPath) return {};
  if (key.kind == RowKey::Kind::Group)
    return key.first < std::ssize(groups_) ? std::span<const int>(groups_[key.first].ranks)
                                           : std::span<const int>();
  const std::span<const int> rest(std::ranges::lower_bound(ranks_, key.first), ranks_.end());
  return rest.first(std::min<std::size_t>(rest.size(), key.count));
}

std::string RankTree::nameOf(const RowKey& key) const {
  const std::span<const int> ranks = ranksOf(key);
  if (key.kind == RowKey::Kind::CriticalPath) return "critical path";
  if (ranks.empty()) return {};
  if (key.kind == RowKey::Kind::Group) return groups_[key.first].name;
  if (key.kind == RowKey::Kind::Ranks)
    return ranks.size() == 1 ? fmt::format("rank {}", key.first)
                             : fmt::format("ranks {}–{}", key.first, ranks.back());
  if (key.kind == RowKey::Kind::Counter && key.id < 0)
    return fmt::format("{} counters", countersOf(key.first).size());
  if (key.kind == RowKey::Kind::Counter)
    for (const RankCounter& counter : countersOf(key.first))
      if (static_cast<std::int64_t>(counter.id) == key.id) return counter.name;
  const TrackRow* found = track(key.first, static_cast<TrackId>(key.id));
  return found != nullptr ? found->name : "";
}

std::string RankTree::whereIs(int rank) const {
  std::vector<std::string> parts;
  if (const int stage = valueOf(outline_->stages, rank); stage >= 0)
    parts.push_back(fmt::format("stage {}", stage));
  if (const int replica = valueOf(facts_.replicas, rank); replica >= 0)
    parts.push_back(fmt::format("replica {}", replica));
  if (std::string node = nodeOf(rank); !node.empty() && !node.starts_with("host of "))
    parts.push_back(std::move(node));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace weft

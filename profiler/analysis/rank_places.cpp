#include "profiler/analysis/rank_places.h"

#include <algorithm>
#include <charconv>
#include <limits>

namespace weft {
namespace {

void placeOnNodes(RankPlaces& places, const RunReader& run, const RunInfo& info) {
  std::map<std::string, int> hosts;
  std::vector<int> nodes(static_cast<std::size_t>(info.ranks), -1);
  for (const TrackRow& track : run.tracks()) {
    // The importer makes up a host for a trace that names none.
    if (track.kind == TrackKind::Idle || track.rank < 0 || track.rank >= info.ranks ||
        track.host.starts_with("host of rank "))
      continue;
    nodes[track.rank] = hosts.try_emplace(track.host, static_cast<int>(hosts.size())).first->second;
  }
  places.nodeCount = static_cast<int>(hosts.size());
  const std::int64_t perNode = numberSetting(info, "layout.ranks_per_node", 0);
  places.plannedNodes = hosts.size() <= 1 && perNode > 0 && perNode < info.ranks;
  if (places.plannedNodes) {
    for (int rank = 0; rank < info.ranks; ++rank) nodes[rank] = static_cast<int>(rank / perNode);
    places.nodeCount = nodes.back() + 1;
  }
  if (places.nodeCount > 0) places.nodes = std::move(nodes);
}

void placeInPipelines(RankPlaces& places, const RunReader& run, const RunInfo& info) {
  places.stages.assign(static_cast<std::size_t>(info.ranks), -1);
  places.replicas = places.stages;
  const std::optional<StepRange> steps = run.finishedSteps();
  if (!steps) return;
  std::map<int, std::vector<int>> stages;
  std::vector<int> others;
  for (const RankStepRow& row : run.rankSteps({steps->first, steps->first}))
    if (row.rank >= 0 && row.rank < info.ranks)
      (row.stage >= 0 ? stages[row.stage] : others).push_back(row.rank);

  const auto degree = [&info](const char* key) {
    return std::clamp<std::int64_t>(numberSetting(info, key, 1), 1, std::max(info.ranks, 1));
  };
  const std::int64_t replicaRanks = degree("layout.tp") * degree("layout.cp");
  for (const auto& [stage, ranks] : stages) {
    places.pipelines.resize(std::max(places.pipelines.size(), ranks.size()));
    for (int place = 0; place < std::ssize(ranks); ++place) {
      places.stages[ranks[place]] = stage;
      places.replicas[ranks[place]] = static_cast<int>(place / replicaRanks);
      places.pipelines[place].push_back(ranks[place]);
    }
  }
  for (std::size_t place = 0; place < others.size() && !stages.empty(); ++place)
    places.pipelines[place % places.pipelines.size()].push_back(others[place]);
}

}  // namespace

RankPlaces placesOf(const RunReader& run) {
  RankPlaces places;
  run.snapshot([&] {
    const RunInfo info = run.info();
    placeOnNodes(places, run, info);
    placeInPipelines(places, run, info);
  });
  return places;
}

std::int64_t numberSetting(const RunDescription& run, const std::string& key, std::int64_t otherwise) {
  if (const auto found = run.settings.find(key); found != run.settings.end())
    std::from_chars(found->second.data(), found->second.data() + found->second.size(), otherwise);
  return otherwise;
}

int microbatchesOf(const RunDescription& run) {
  std::int64_t count = numberSetting(run, "train.global_batch", 0);
  for (const char* divisor : {"layout.dp", "layout.micro_batch"})
    count /= std::max<std::int64_t>(numberSetting(run, divisor, 1), 1);
  return static_cast<int>(std::clamp<std::int64_t>(count, 0, std::numeric_limits<int>::max()));
}

}  // namespace weft

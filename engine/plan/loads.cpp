#include "engine/plan/loads.h"

#include <map>

namespace weft {
namespace {

void addLlmLoads(std::vector<LoadInfo>& loads, const JobPlan& plan, const Assignment& assignment, int rank) {
  const Job& job = plan.job;
  const Coordinates at = plan.grid.coordinatesOf(rank);
  std::vector<std::vector<int>> drawn(job.microbatches());
  for (const PlacedSample& sample : assignment.samples)
    if (plan.replicaOfLane(sample.homeLane) == at.dp)
      drawn[plan.microbatchOfLane(sample.homeLane)].push_back(sample.shape.tokens);
  const auto costOf = [&](const std::vector<int>& lengths) {
    Cost cost = 0;
    for (int part = 0; part < plan.grid.parts(); ++part)
      if (plan.grid.stageOfPart(part) == at.stage) cost += partCost(job, part, lengths);
    return static_cast<double>(cost);
  };
  for (int microbatch = 0; microbatch < job.microbatches(); ++microbatch) {
    const SequenceCut& cut = assignment.lanes[plan.laneOf(at.dp, microbatch)].cut;
    loads.push_back({.microbatch = microbatch,
                     .part = "llm",
                     .samples = static_cast<int>(cut.lengths().size()),
                     .tokens = cut.slice(at.cp, at.tp).size(),
                     .cost = costOf(cut.lengths()),
                     .tokensBefore = SequenceCut(drawn[microbatch], job.layout).slice(at.cp, at.tp).size(),
                     .costBefore = costOf(drawn[microbatch])});
  }
}

}  // namespace

std::vector<LoadInfo> loadsOf(const JobPlan& plan, const Assignment& assignment, std::int64_t step,
                              int rank) {
  std::vector<LoadInfo> loads;
  if (plan.grid.runsLlm(rank)) addLlmLoads(loads, plan, assignment, rank);

  std::map<std::pair<int, int>, LoadInfo> encoders;
  const auto loadFor = [&](const EncoderItem& item, int lane) -> LoadInfo& {
    const int microbatch = plan.microbatchOfLane(lane);
    const LoadInfo empty{.microbatch = microbatch, .part = plan.job.encoders[item.slot.encoder].name};
    return encoders.try_emplace({microbatch, item.slot.encoder}, empty).first->second;
  };
  for (const int index : assignment.itemsOnRank[rank]) {
    const EncoderItem& item = assignment.items[index];
    LoadInfo& load = loadFor(item, assignment.samples[item.sample].lane);
    ++load.samples;
    load.tokens += item.positionsOn(rank).size();
    load.cost += static_cast<double>(item.cost) / item.ranks;
  }
  for (const EncoderItem& item : assignment.items) {
    if (item.home != rank) continue;
    LoadInfo& load = loadFor(item, assignment.samples[item.sample].homeLane);
    load.tokensBefore += item.slot.positions;
    load.costBefore += static_cast<double>(item.cost);
  }
  for (const auto& [key, load] : encoders) loads.push_back(load);
  for (LoadInfo& load : loads) load.step = step;
  return loads;
}

std::vector<SampleInfo> samplesOf(const JobPlan& plan, const Assignment& assignment, std::int64_t step,
                                  int rank) {
  const Job& job = plan.job;
  std::vector<SampleInfo> passes;
  const auto add = [&](int index, SampleInfo pass) {
    const PlacedSample& sample = assignment.samples[index];
    pass.step = step;
    pass.sample = index;
    pass.microbatch = plan.microbatchOfLane(sample.lane);
    pass.rank = rank;
    pass.source = job.data.sources[sample.shape.source].name;
    passes.push_back(pass);
  };
  const auto firstRankOf = [&plan](int lane) { return plan.grid.rankAt({.dp = plan.replicaOfLane(lane)}); };
  for (int lane = 0; lane < std::ssize(assignment.lanes); ++lane) {
    if (firstRankOf(lane) != rank) continue;
    for (const int index : assignment.lanes[lane].samples) {
      const PlacedSample& sample = assignment.samples[index];
      add(index, {.part = "llm",
                  .ranks = job.layout.tp * job.layout.cp,
                  .rankBefore = firstRankOf(sample.homeLane),
                  .length = sample.shape.tokens,
                  .cost = static_cast<double>(llmCost(job.llm, sample.shape.tokens))});
    }
  }
  for (const int index : assignment.itemsOnRank[rank]) {
    const EncoderItem& item = assignment.items[index];
    if (item.firstRank != rank) continue;
    add(item.sample, {.part = job.encoders[item.slot.encoder].name,
                      .item = item.slot.item,
                      .ranks = item.ranks,
                      .rankBefore = item.home,
                      .length = item.slot.positions,
                      .cost = static_cast<double>(item.cost)});
  }
  return passes;
}

}  // namespace weft

#include "engine/plan/grid.h"

#include <array>

namespace weft {

std::string_view nameOf(GroupKind kind) {
  static constexpr std::array<std::string_view, kGroupKinds> kNames{
      "world",       "tensor", "context", "expert",  "data",
      "expert-data", "stage",  "tied",    "encoder", "encoder-sequence"};
  return kNames.at(static_cast<std::size_t>(kind));
}

Coordinates RankGrid::coordinatesOf(int rank) const {
  return {.stage = rank / layout_.stageRanks(),
          .dp = rank / (layout_.tp * layout_.cp) % layout_.dp,
          .cp = rank / layout_.tp % layout_.cp,
          .tp = rank % layout_.tp};
}

int RankGrid::rankAt(Coordinates at) const {
  return ((at.stage * layout_.dp + at.dp) * layout_.cp + at.cp) * layout_.tp + at.tp;
}

int RankGrid::expertIndexOf(int rank) const { return rank / layout_.tp % layout_.ep; }

IndexRange RankGrid::encoderRanks() const {
  const int first = layout_.encoder.placement == Placement::Disaggregated ? layout_.llmRanks() : 0;
  return {first, first + layout_.encoderRanks()};
}

IndexRange RankGrid::encoderRows() const {
  const IndexRange encoders = encoderRanks();
  return {rowOf(static_cast<int>(encoders.begin)), rowOf(static_cast<int>(encoders.end) - 1) + 1};
}

int RankGrid::stageOfPart(int part) const {
  const bool returning = layout_.schedule == Schedule::ZbV && part >= layout_.pp;
  return returning ? 2 * layout_.pp - 1 - part : part % layout_.pp;
}

RankGrid::Stride RankGrid::strideOf(GroupKind kind, int rank) const {
  const int tp = layout_.tp, ep = layout_.ep, replicas = layout_.dp * layout_.cp;
  // The `count` ranks, `step` apart, in the aligned block that holds this rank.
  const auto inBlock = [&](int step, int count) {
    return runsLlm(rank) ? Stride{rank - rank / step % count * step, step, count} : Stride{};
  };
  const int firstEncoder = static_cast<int>(encoderRanks().begin);
  const bool encodes = encoderRanks().contains(rank);
  switch (kind) {
    case GroupKind::World: return {0, 1, ranks()};
    case GroupKind::Tensor: return inBlock(1, tp);
    case GroupKind::Context: return inBlock(tp, layout_.cp);
    case GroupKind::Expert: return inBlock(tp, ep);
    case GroupKind::Data: return inBlock(tp, replicas);
    case GroupKind::ExpertData: return inBlock(tp * ep, replicas / ep);
    case GroupKind::Stage: return inBlock(1, layout_.stageRanks());
    case GroupKind::Tied: {
      const bool holds = runsLlm(rank) && (rowOf(rank) == 0 || rowOf(rank) == stageOfPart(parts() - 1));
      return holds ? Stride{rank % tp, tp, replicas} : Stride{};
    }
    case GroupKind::Encoder: return encodes ? Stride{firstEncoder, 1, layout_.encoderRanks()} : Stride{};
    case GroupKind::EncoderSequence:
      return encodes ? Stride{rank - (rank - firstEncoder) % layout_.encoder.sp, 1, layout_.encoder.sp}
                     : Stride{};
  }
  return {};
}

std::vector<int> RankGrid::members(GroupKind kind, int rank) const {
  const Stride stride = strideOf(kind, rank);
  std::vector<int> group;
  group.reserve(stride.count);
  for (int i = 0; i < stride.count; ++i) group.push_back(stride.first + i * stride.step);
  if (const int last = stageOfPart(parts() - 1); kind == GroupKind::Tied && last > 0)
    for (int i = 0; i < stride.count; ++i) group.push_back(group[i] + last * layout_.stageRanks());
  return group;
}

int RankGrid::groupSize(GroupKind kind) const {
  const bool ofEncoders = kind == GroupKind::Encoder || kind == GroupKind::EncoderSequence;
  const int count = strideOf(kind, ofEncoders ? static_cast<int>(encoderRanks().begin) : 0).count;
  return kind == GroupKind::Tied && stageOfPart(parts() - 1) > 0 ? 2 * count : count;
}

std::int64_t RankGrid::groupId(GroupKind kind, int rank) const {
  return 1 + static_cast<std::int64_t>(kind) * ranks() + strideOf(kind, rank).first;
}

}  // namespace weft

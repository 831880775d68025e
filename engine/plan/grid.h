#pragma once
#include <cstdint>
#include <string_view>
#include <vector>

#include "engine/job/layout.h"
#include "engine/plan/range.h"

namespace weft {

/// The ways in which ranks form groups. A rank is in at most one group of each kind.
enum class GroupKind : std::uint8_t {
  World,
  Tensor,
  Context,
  Expert,           ///< Together they hold all experts once.
  Data,             ///< They hold the same dense weights: dp·cp ranks.
  ExpertData,       ///< They hold the same experts.
  Stage,            ///< They hold the same norms and routers: the whole stage.
  Tied,             ///< Data on the first and the last stage, which both hold a tied embedding.
  Encoder,          ///< All ranks that run encoders.
  EncoderSequence,  ///< They share long encoder inputs.
};
inline constexpr int kGroupKinds = 10;

std::string_view nameOf(GroupKind kind);

struct Coordinates {
  int stage = 0, dp = 0, cp = 0, tp = 0;
  bool operator==(const Coordinates&) const = default;
};

/// Numbers the ranks so that those who talk most are neighbours, and so share a node: tensor first, then
/// context, data and pipeline. Ranks that only run encoders come last, as one more row below the stages.
class RankGrid {
public:
  explicit RankGrid(const Layout& layout) : layout_(layout) {}

  int ranks() const { return layout_.ranks(); }
  int nodeOf(int rank) const { return rank / layout_.ranksPerNode; }
  bool runsLlm(int rank) const { return rank < layout_.llmRanks(); }
  Coordinates coordinatesOf(int rank) const;
  int rankAt(Coordinates at) const;
  /// Which share of the experts the rank holds.
  int expertIndexOf(int rank) const;

  int rows() const { return layout_.pp + (ranks() > layout_.llmRanks() ? 1 : 0); }
  int rowOf(int rank) const { return runsLlm(rank) ? rank / layout_.stageRanks() : layout_.pp; }
  IndexRange encoderRanks() const;
  IndexRange encoderRows() const;

  /// The LLM is cut into pp·chunks parts, numbered in model order.
  int parts() const { return layout_.pp * layout_.chunkCount(); }
  int stageOfPart(int part) const;

  /// The rank's group in ascending order; empty if it is in none of this kind.
  std::vector<int> members(GroupKind kind, int rank) const;
  int groupSize(GroupKind kind) const;
  /// Names the rank's group uniquely in the job. It is above 0, which stands for messages.
  std::int64_t groupId(GroupKind kind, int rank) const;

private:
  struct Stride {
    int first = 0, step = 1, count = 0;
  };
  Stride strideOf(GroupKind kind, int rank) const;

  Layout layout_;
};

}  // namespace weft

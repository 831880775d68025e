#pragma once
#include <memory>

#include "engine/data/lanes.h"
#include "engine/runtime/device.h"
#include "engine/runtime/step_data.h"
#include "engine/runtime/tracer.h"

namespace weft {

/// Prepares one step after another: plans it, decodes the media whose home is this rank, and swaps them with
/// the other ranks' loaders. All ranks must load the same steps.
class StepLoader {
public:
  /// `loaders` is a host group that only loaders use; null for a job of one rank.
  StepLoader(const JobPlan& plan, int rank, const Dataset& dataset, std::string_view cursors, Backend loaders,
             Observer& observer);

  std::unique_ptr<StepData> load(std::int64_t step);

private:
  using Bytes = std::vector<std::byte>;
  using ByPeer = std::map<int, Bytes>;

  /// By destination. Adds the samples that failed to `failed`.
  ByPeer decode(const StepData& data, const std::vector<ReorderPiece>& pieces, std::vector<int>& failed);
  void swap(StepData& data, const std::vector<ReorderPiece>& pieces, ByPeer outgoing);
  void readTexts(StepData& data) const;
  /// Tells all ranks each sample's targets, and checks that they drew the same samples.
  void agree(StepData& data, const std::vector<int>& failed);

  const JobPlan& plan_;
  int rank_;
  ModelShard shard_;
  const Dataset& dataset_;
  Lanes lanes_;
  Backend loaders_;
  Tracer tracer_;
};

}  // namespace weft

#pragma once
#include <cstdint>
#include <vector>

#include "engine/job/job.h"
#include "engine/plan/grid.h"

namespace weft {

/// What is planned once for a whole job.
struct JobPlan {
  /// `activationBytes` is the size of an activation or weight: 4 in fp32, 2 in bf16.
  explicit JobPlan(const Job& planned, int activationBytes = 4)
      : job(planned),
        grid(job.layout),
        elementBytes(activationBytes),
        encoderElements(job.encoders.size(), 1) {}

  Job job;
  RankGrid grid;
  int elementBytes;
  /// Each encoder's trainable values. Only the model's code knows them; the order of actions does not use
  /// them.
  std::vector<std::int64_t> encoderElements;

  /// Lanes are numbered replica by replica.
  int laneOf(int replica, int microbatch) const { return replica * job.microbatches() + microbatch; }
  int replicaOfLane(int lane) const { return lane / job.microbatches(); }
  int microbatchOfLane(int lane) const { return lane % job.microbatches(); }
  std::int64_t tokenBytes() const { return std::int64_t{job.llm.hidden} * elementBytes; }
};

}  // namespace weft

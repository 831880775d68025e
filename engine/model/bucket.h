#pragma once
#include "engine/model/group.h"
#include "engine/plan/parameter_spec.h"

namespace weft {

/// The flat buffers of a BucketSpec on one rank, and their ZeRO sharding.
///
/// Weights are computed with in the job's precision. Gradients, master weights and moments are fp32. The rank
/// keeps the last two for its *owned* range: its shard, or everything at ZeRO 0.
class Bucket {
public:
  /// The part of one parameter that lies in some range of the buffers.
  struct Slice {
    const ParameterSpec* parameter = nullptr;
    IndexRange inBox, inOwned;
  };

  Bucket(BucketSpec spec, Group& replicas) : spec_(std::move(spec)), replicas_(&replicas) {}

  const BucketSpec& spec() const { return spec_; }
  /// Only before allocate. Returns its offset.
  std::int64_t add(ParameterSpec parameter);
  void allocate(const at::TensorOptions& options);

  std::vector<Slice> ownedSlices() const { return slicesIn(owned()); }
  /// What this rank answers for: over all ranks, these hold each value of the model exactly once.
  std::vector<Slice> uniqueSlices() const { return slicesIn(shard()); }

  const Tensor& weights() const { return weights_; }
  /// Where backward passes add up, until startReduce.
  const Tensor& gradients();
  /// Over the owned range. The summed gradients are whole after finishReduce.
  const Tensor& master() const { return master_; }
  const Tensor& summedGradients() const { return summed_; }
  const Tensor& firstMoment() const { return firstMoment_; }
  const Tensor& secondMoment() const { return secondMoment_; }
  /// The summed gradients of the unique slices, as one tensor.
  Tensor uniqueGradients() const;

  /// Sends the master weights' new values to all who compute with them. At ZeRO 3 nobody does yet.
  void startPublish();
  /// ZeRO 3: fetches the whole weights, to be dropped again by release.
  void startGather();
  void finishGather();
  void release() { weights_.reset(); }

  void startReduce();
  void finishReduce();
  void clearGradients();

private:
  IndexRange shard() const {
    return IndexRange{0, spec_.shardElements()}.shifted(spec_.shardElements() * replicas_->index());
  }
  IndexRange owned() const { return spec_.zero == 0 ? IndexRange{0, paddedElements()} : shard(); }
  std::int64_t paddedElements() const { return spec_.shardElements() * spec_.replicaCount; }
  std::vector<Slice> slicesIn(IndexRange range) const;

  BucketSpec spec_;
  Group* replicas_;
  at::TensorOptions options_;
  Tensor weights_, gradients_, master_, summed_, firstMoment_, secondMoment_;
  Pending gathering_, reducing_;
};

inline Tensor narrowTo(const Tensor& tensor, IndexRange rows) {
  return tensor.narrow(0, rows.begin, rows.size());
}

}  // namespace weft

#include "engine/model/attention.h"
#include "engine/model/attention_kernel.h"
#include "engine/model/gradient.h"
#include "engine/plan/sequence_cut.h"

namespace weft {
namespace {

using Inputs = AttentionKernel::Inputs;
using Result = AttentionKernel::Result;

/// What this member's queries do with the keys of one member.
struct Hop {
  std::int64_t keysHeld = 0;
  Tensor queryRows, keyRows;
  AttentionKernel kernel;

  Inputs select(const Tensor& query, const Tensor& keysAndValues) const {
    const Tensor both = keysAndValues.index_select(0, keyRows);
    return {query.index_select(0, queryRows), both.select(1, 0), both.select(1, 1)};
  }
};

/// In a sample, heads come in the members' order and then tails in the reverse. So all our rows see an
/// earlier member's head and none its tail, and only our tail sees a later member, all of it.
Hop planHop(const RowCounts& lengths, int members, int own, int source, at::Device device) {
  std::vector<std::int64_t> queryRows, keyRows, queries, keys;
  std::int64_t queryStart = 0, keyStart = 0;
  for (const std::int64_t length : lengths) {
    const auto [head, tail] = ringPieces(length, members, own);
    const auto [theirHead, theirTail] = ringPieces(length, members, source);
    const IndexRange looking{source > own ? head.size() : 0, head.size() + tail.size()};
    const IndexRange seen{0, theirHead.size() + (source < own ? 0 : theirTail.size())};
    if (!looking.empty() && !seen.empty()) {
      for (auto row = looking.begin; row < looking.end; ++row) queryRows.push_back(queryStart + row);
      for (auto row = seen.begin; row < seen.end; ++row) keyRows.push_back(keyStart + row);
      queries.push_back(looking.size());
      keys.push_back(seen.size());
    }
    queryStart += head.size() + tail.size();
    keyStart += theirHead.size() + theirTail.size();
  }
  return {keyStart, indexTensor(queryRows, device), indexTensor(keyRows, device),
          AttentionKernel(queries, keys, source == own, device)};
}

class Ring {
public:
  Ring(Group& group, const RowCounts& lengths, at::Device device) : group_(group), size_(group.size()) {
    for (int hop = 0; hop < size_; ++hop)
      hops_.push_back(planHop(lengths, size_, group.index(), (group.index() + size_ - hop) % size_, device));
  }

  /// `held` is [n, 2, kvHeads, size].
  Result forward(const Tensor& query, Tensor held) const {
    Tensor output, sums;
    for (int index = 0; index < size_; ++index) {
      const Pending next = index + 1 < size_ ? passOn(held, index) : nullptr;
      const Hop& hop = hops_[index];
      const Result part = hop.kernel.forward(hop.select(query, held));
      if (index == 0) {
        output = part.output.to(at::kFloat);
        sums = part.logSumExp;
      } else {
        const Tensor before = sums.index_select(0, hop.queryRows),
                     after = at::logaddexp(before, part.logSumExp);
        const auto share = [&](const Tensor& sum) { return (sum - after).exp().unsqueeze(2); };
        output.index_copy_(
            0, hop.queryRows,
            output.index_select(0, hop.queryRows) * share(before) + part.output * share(part.logSumExp));
        sums.index_copy_(0, hop.queryRows, after);
      }
      if (next) held = next();
    }
    return {output.to(query.scalar_type()), sums};
  }

  std::vector<Tensor> backward(const Tensor& query, Tensor held, const Result& result,
                               const Tensor& gradient) const {
    const Tensor ofQuery = at::zeros(query.sizes(), query.options().dtype(at::kFloat));
    Pending ofHeld = [zeros = at::zeros(held.sizes(), ofQuery.options())] { return zeros; };
    for (int index = 0; index < size_; ++index) {
      const Pending next = index + 1 < size_ ? passOn(held, index) : nullptr;
      const Hop& hop = hops_[index];
      const auto rowsOf = [&](const Tensor& all) { return all.index_select(0, hop.queryRows); };
      const Inputs of = hop.kernel.backward(
          hop.select(query, held), {rowsOf(result.output), rowsOf(result.logSumExp)}, rowsOf(gradient));
      ofQuery.index_add_(0, hop.queryRows, of.query.to(at::kFloat));
      ofHeld =
          passOn(ofHeld().index_add_(0, hop.keyRows, at::stack({of.key, of.value}, 1).to(at::kFloat)), index);
      if (next) held = next();
    }
    return {ofQuery.to(query.scalar_type()), ofHeld().to(query.scalar_type())};
  }

private:
  Pending passOn(const Tensor& held, int hop) const {
    RowCounts sent(size_), received(size_);
    sent[(group_.index() + 1) % size_] = held.size(0);
    received[(group_.index() + size_ - 1) % size_] = hops_[(hop + 1) % size_].keysHeld;
    return group_.allToAll(held, sent, received, TrafficKind::Context, Operation::AllToAll);
  }

  Group& group_;
  int size_;
  std::vector<Hop> hops_;
};

}  // namespace

Attention ringAttention(Group& group, const RowCounts& lengths, at::Device device) {
  const auto ring = std::make_shared<const Ring>(group, lengths, device);
  return [ring](const Tensor& query, const Tensor& key, const Tensor& value) {
    const Tensor both = at::stack({key, value}, 1), queries = query.detach(), held = both.detach();
    const Result result = ring->forward(queries, held);
    return withBackward(result.output, {query, both}, [=](const Tensor& gradient) {
      return ring->backward(queries, held, result, gradient);
    });
  };
}

}  // namespace weft

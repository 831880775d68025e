#include "engine/model/attention.h"

#include "engine/model/attention_kernel.h"
#include "engine/model/gradient.h"
#include "engine/plan/inner_collectives.h"

namespace weft {

Attention localAttention(const RowCounts& lengths, bool causal, at::Device device) {
  const auto kernel = std::make_shared<const AttentionKernel>(lengths, lengths, causal, device);
  return [kernel](const Tensor& query, const Tensor& key, const Tensor& value) {
    const AttentionKernel::Inputs inputs{query.detach(), key.detach(), value.detach()};
    const AttentionKernel::Result result = kernel->forward(inputs);
    return withBackward(result.output, {query, key, value}, [=](const Tensor& gradient) {
      const AttentionKernel::Inputs of = kernel->backward(inputs, result, gradient);
      return std::vector{of.query, of.key, of.value};
    });
  };
}

Attention ulyssesAttention(Group& group, TrafficKind traffic, RowCounts rows, Attention inner,
                           const Tensor& order) {
  const Tensor inverse = order.defined() ? order.argsort() : Tensor();
  return [=, &group, rows = std::move(rows), inner = std::move(inner)](const Tensor& query, const Tensor& key,
                                                                       const Tensor& value) {
    const int members = group.size();
    const RowCounts own(members, query.size(0));
    const std::int64_t heads = query.size(1) / members;
    const std::int64_t kvHeads = ulyssesKvHeads(static_cast<int>(key.size(1)), members) / members;
    // [n, members·each, size] to [members, n, each, size]
    const auto byMember = [&](Tensor values, std::int64_t each) {
      if (values.size(1) < members * each)
        values = values.repeat_interleave(members * each / values.size(1), 1);
      return values.unflatten(1, {members, each}).transpose(0, 1);
    };
    const Tensor packed =
        at::cat({byMember(query, heads), byMember(key, kvHeads), byMember(value, kvHeads)}, 2);

    Tensor all = exchangeRows(packed.flatten(0, 1), group, own, rows, traffic);
    if (order.defined()) all = permuteRows(all, order, inverse);
    const std::vector<Tensor> parts = all.split_with_sizes({heads, kvHeads, kvHeads}, 1);
    Tensor output = inner(parts[0], parts[1], parts[2]);
    if (order.defined()) output = permuteRows(output, inverse, order);
    return exchangeRows(output, group, rows, own, traffic)
        .unflatten(0, {members, query.size(0)})
        .transpose(0, 1)
        .flatten(1, 2);
  };
}

}  // namespace weft

#include "engine/model/group.h"

#include "engine/model/gradient.h"

namespace weft {
namespace {

Tensor padRows(const Tensor& matrix, std::int64_t rows) {
  return matrix.size(0) == rows ? matrix : at::constant_pad_nd(matrix, {0, 0, 0, rows - matrix.size(0)});
}

TensorFunction gathering(Group& group, std::int64_t tokens) {
  return [&group, tokens](const Tensor& slice) {
    return group.allGather(padRows(slice, ceilDiv(tokens, group.size())), TrafficKind::Tensor, {})().narrow(
        0, 0, tokens);
  };
}

TensorFunction scattering(Group& group) {
  return [&group](const Tensor& partial) {
    const std::int64_t tokens = partial.size(0);
    const Tensor sum = group.reduceScatter(padRows(partial, ceilDiv(tokens, group.size()) * group.size()),
                                           TrafficKind::Tensor)();
    return sum.narrow(0, 0, paddedPiece(tokens, group.size(), group.index()).size());
  };
}

}  // namespace

Tensor gatherTokens(const Tensor& slice, Group& group, std::int64_t tokens) {
  return group.size() == 1 ? slice : withAdjoint(slice, gathering(group, tokens), scattering(group));
}

Tensor scatterTokens(const Tensor& partial, Group& group) {
  return group.size() == 1 ? partial
                           : withAdjoint(partial, scattering(group), gathering(group, partial.size(0)));
}

Tensor exchangeRows(const Tensor& rows, Group& group, const RowCounts& sent, const RowCounts& received,
                    TrafficKind traffic, Operation operation) {
  Operation reverse = operation;
  if (operation != Operation::AllToAll)
    reverse = operation == Operation::Dispatch ? Operation::Combine : Operation::Dispatch;
  return withAdjoint(
      rows,
      [&](const Tensor& values) { return group.allToAll(values, sent, received, traffic, operation)(); },
      [=, &group](const Tensor& gradient) {
        return group.allToAll(gradient, received, sent, traffic, reverse)();
      });
}

Tensor permuteRows(const Tensor& rows, const Tensor& order, const Tensor& inverse) {
  return withAdjoint(
      rows, [&](const Tensor& values) { return values.index_select(0, order); },
      [inverse](const Tensor& gradient) { return gradient.index_select(0, inverse); });
}

}  // namespace weft

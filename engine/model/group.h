#pragma once
#include "engine/model/torch_api.h"
#include "engine/plan/action.h"

namespace weft {

/// A collective under way. Calling it, exactly once, waits and gives the result.
using Pending = std::function<Tensor()>;
using RowCounts = std::vector<std::int64_t>;

/// Ranks that compute together. A group of one communicates nothing and returns its input.
class Group {
public:
  virtual ~Group() = default;
  virtual int size() const = 0;
  virtual int index() const = 0;

  /// Sums in place.
  virtual Pending allReduce(const Tensor& values, TrafficKind traffic) = 0;
  /// Joins the members' pieces along the first dimension, into `whole` if that is given.
  virtual Pending allGather(const Tensor& piece, TrafficKind traffic, const Tensor& whole) = 0;
  /// This member's piece, along the first dimension, of the sum.
  virtual Pending reduceScatter(const Tensor& whole, TrafficKind traffic) = 0;
  /// Sends `sent[i]` rows to member i, and joins the `received[i]` rows that it sends back.
  virtual Pending allToAll(const Tensor& rows, const RowCounts& sent, const RowCounts& received,
                           TrafficKind traffic, Operation operation) = 0;
};

// These wait for their results, and have backward passes.

/// From this tensor rank's slice of `tokens` rows to all of them.
Tensor gatherTokens(const Tensor& slice, Group& group, std::int64_t tokens);
/// From a partial sum for all rows to the whole sum for this tensor rank's slice.
Tensor scatterTokens(const Tensor& partial, Group& group);
Tensor exchangeRows(const Tensor& rows, Group& group, const RowCounts& sent, const RowCounts& received,
                    TrafficKind traffic, Operation operation = Operation::AllToAll);
/// `rows[order]`, where `order` is a permutation and `inverse` undoes it.
Tensor permuteRows(const Tensor& rows, const Tensor& order, const Tensor& inverse);

}  // namespace weft

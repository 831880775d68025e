#pragma once
#include <map>
#include <tuple>

#include "engine/model/torch_api.h"
#include "engine/plan/task.h"

namespace weft {

/// Tensors on their way from one task to another. A Post action carries those whose ends are on different
/// ranks from the sender's mailbox to the receiver's; the others just lie here. So tasks treat both alike.
class Mailbox {
public:
  struct Address {
    Task consumer;
    int from = 0, to = 0;
  };

  /// `noRows` stands in for what has no rows, since that is never sent.
  explicit Mailbox(Tensor noRows) : noRows_(std::move(noRows)) {}

  void put(const Address& address, const Tensor& rows) {
    if (rows.size(0) > 0) held_[keyOf(address)] = rows;
  }
  Tensor take(const Address& address) {
    auto entry = held_.extract(keyOf(address));
    return entry.empty() ? noRows_ : entry.mapped();
  }
  Tensor blank(std::int64_t rows) const { return at::empty({rows, noRows_.size(1)}, noRows_.options()); }

private:
  using Key = std::tuple<TaskKind, int, int, int, int, int>;
  static Key keyOf(const Address& address) {
    const Task& task = address.consumer;
    return {task.kind, task.part, task.microbatch, task.unit, address.from, address.to};
  }

  Tensor noRows_;
  std::map<Key, Tensor> held_;
};

}  // namespace weft

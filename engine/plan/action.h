#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/plan/grid.h"
#include "engine/plan/task.h"

namespace weft {

/// What bytes are moved for.
enum class TrafficKind : std::uint8_t {
  Pipeline,
  Reshard,
  Reorder,
  Gradient,
  Parameter,
  Tensor,
  Context,
  Expert,
  EncoderSequence,
  Control,
};
std::string_view nameOf(TrafficKind traffic);

/// `Dispatch` and `Combine` are the all-to-alls to and from experts, whose splits depend on the routing.
enum class Operation : std::uint8_t { AllReduce, AllGather, ReduceScatter, AllToAll, Dispatch, Combine };
std::string_view nameOf(Operation operation);

/// One rank's part in an operation of one of its groups.
struct Collective {
  Operation operation = Operation::AllReduce;
  GroupKind group = GroupKind::World;
  TrafficKind traffic = TrafficKind::Control;
  /// AllReduce: the buffer. AllGather and ReduceScatter: one rank's piece. Dispatch: all that this rank
  /// sends, and Combine: all that it gets back, its own experts' share included.
  std::int64_t bytes = 0;
  std::vector<std::int64_t> sent, received;  ///< AllToAll only: bytes, by group member.
  bool operator==(const Collective&) const = default;

  bool routed() const { return operation == Operation::Dispatch || operation == Operation::Combine; }
  /// What this rank sends to another member, taking an all-reduce as a reduce-scatter and an all-gather.
  std::int64_t bytesTo(int member, int groupSize) const;
};
std::string toString(const Collective& collective);

/// Rows of activations, or of their gradients, that go from one rank to another.
struct Message {
  std::int64_t id = 0;  ///< Unique in the step.
  TrafficKind traffic = TrafficKind::Pipeline;
  Task producer, consumer;
  int from = 0, to = 0;
  std::int64_t rows = 0, bytes = 0;
  bool operator==(const Message&) const = default;
};

enum class ActionKind : std::uint8_t {
  Compute,
  Post,           ///< Starts its sends and receives as one group, and goes on.
  AwaitReceives,  ///< Waits for those of an earlier Post.
  AwaitSends,
  Update,  ///< Finishes the gradients, clips them, and steps the optimizer.
};

struct Action {
  ActionKind kind = ActionKind::Compute;
  Task task;
  int encoder = -1;  ///< Encoder tasks have an action for each encoder's split items, and for its whole ones.
  bool split = false;
  std::vector<Collective> collectives;  ///< In the order in which the action starts them.
  std::vector<Message> messages;
  int post = -1;  ///< Awaits: the index of their Post.
};
std::string toString(const Action& action);

/// All that one rank does in a step, in order.
using RankPlan = std::vector<Action>;

}  // namespace weft

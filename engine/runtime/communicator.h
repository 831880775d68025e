#pragma once
#include <array>
#include <map>

#include "engine/model/group.h"
#include "engine/plan/job_plan.h"
#include "engine/runtime/peer_calls.h"
#include "engine/runtime/tracer.h"

namespace weft {

/// The one way in which a rank's training thread talks to others. It checks every collective against the
/// running action's declared list, times posts and waits, and counts the real bytes.
class RankCommunicator {
public:
  /// Connects and warms all groups that the job uses. Every rank must do so at once.
  RankCommunicator(const JobPlan& plan, const BackendSeat& world, Device& device, Tracer& tracer);
  ~RankCommunicator();

  Group& group(GroupKind kind);
  /// After the last step. Without it, NCCL takes the end for a failure.
  void shutDown();

  /// `span` says where in the step the action is.
  void beginAction(const Action& action, const SpanInfo& span);
  void endAction();
  /// Reports the step's bytes.
  void finishStep(std::int64_t step);

  /// Starts the running Post action, with a buffer for each of its messages.
  void post(const std::vector<Tensor>& buffers);
  /// Waits for the sends, or the receives, of the Post at this index.
  void await(int post, bool sends);

private:
  class PlannedGroup;
  struct Transfer {
    Message message;
    Tensor buffer;
    PeerWork work;
  };

  void checkDeclared(const Collective& actual);
  SpanInfo spanOf(SpanKind kind, std::string_view name, const Message& message) const;
  void count(TrafficKind traffic, int peer, std::int64_t bytes);

  int rank_;
  Tracer& tracer_;
  Backend messages_;
  std::array<std::unique_ptr<PlannedGroup>, kGroupKinds> groups_;
  const Action* action_ = nullptr;
  SpanInfo place_;
  std::size_t started_ = 0;
  std::map<std::pair<int, bool>, std::vector<Transfer>> open_;
  std::map<std::pair<TrafficKind, int>, std::int64_t> sent_;
};

}  // namespace weft

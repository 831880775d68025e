#pragma once
#include "profiler/collect/nccl_operations.h"

namespace weft::capture {

/// What CUPTI reported of a process. Device work waits for its launch, whose time says what caused it.
class DeviceActivity {
public:
  DeviceActivity(ProcessTracks& tracks, const HostActivity& host, NcclOperations& nccl)
      : tracks_(tracks), host_(host), nccl_(nccl) {}

  void take(int stream, const Name& event);
  void take(int stream, const CudaCall& event);
  void take(int stream, const DeviceWork& event);
  void take(int stream, const Synchronization& event);
  void take(int stream, const EventRecorded& event);
  void take(int stream, const Overhead& event);
  /// Writes what has settled.
  void settle();

private:
  struct Launch {
    std::int64_t thread = -1, timeNs = 0;
  };
  /// A map that forgets its oldest keys.
  template <class Value>
  struct Recent {
    void add(std::int64_t key, const Value& value) {
      if (!values.try_emplace(key, value).second) return;
      order.push_back(key);
      if (order.size() <= Passes::kMostHeld) return;
      values.erase(order.front());
      order.pop_front();
    }
    std::optional<Value> find(std::int64_t key) const {
      const auto found = values.find(key);
      return found != values.end() ? std::optional(found->second) : std::nullopt;
    }
    std::unordered_map<std::int64_t, Value> values;
    std::deque<std::int64_t> order;
  };
  template <class E>
  using Queue = std::deque<std::pair<std::int64_t, E>>;  ///< With the pass in which each was read.

  template <class E>
  void settle(Queue<E>& queue);
  /// Also gives it the step and the action in which it was launched.
  NewSpan spanOf(const auto& event, std::string_view category, const Launch& launch, const Cause& cause);
  void write(const CudaCall& call, const Launch& launch);
  void write(const DeviceWork& work, const Launch& launch);
  void write(const Synchronization& sync, const Launch& launch);

  ProcessTracks& tracks_;
  const HostActivity& host_;
  NcclOperations& nccl_;
  std::unordered_map<std::int64_t, NameId> names_;
  Recent<Launch> launches_;
  Recent<std::int64_t> streamOfEvent_;
  Queue<CudaCall> calls_;
  Queue<DeviceWork> work_;
  Queue<Synchronization> syncs_;
};

}  // namespace weft::capture

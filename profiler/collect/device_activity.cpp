#include "profiler/collect/device_activity.h"

#include <fmt/core.h>

namespace weft::capture {
namespace {

std::int64_t lengthOf(const auto& event) {
  return std::max<std::int64_t>(event.end.value - event.start.value, 0);
}

void addMember(std::string& members, std::string_view key, const auto& json) {
  members += fmt::format(R"({}"{}":{})", members.empty() ? "" : ",", key, json);
}

/// The keys are PyTorch's where it has one.
std::string argumentsOf(const DeviceWork& work, const Cause& cause) {
  std::string members;
  if (work.kind == WorkKind::Kernel)
    members = fmt::format(
        R"("grid":[{},{},{}],"block":[{},{},{}],"registers per thread":{},"shared memory":{})", work.gridX,
        work.gridY, work.gridZ, work.blockX, work.blockY, work.blockZ, work.registers, work.bytes);
  if (work.toDevice >= 0) addMember(members, "to device", work.toDevice);
  if (work.graph != 0) {
    addMember(members, "graph id", work.graph);
    addMember(members, "graph node id", static_cast<std::uint64_t>(work.graphNode));
  }
  if (!cause.range.empty()) addMember(members, "range", quoted(cause.range));
  if (!cause.actionName.empty()) addMember(members, "action", quoted(cause.actionName));
  return members;
}

}  // namespace

void DeviceActivity::take(int /*stream*/, const Name& event) {
  names_[event.id] = tracks_.intern(event.text);
}

void DeviceActivity::take(int /*stream*/, const CudaCall& event) {
  launches_.add(event.correlation, {event.thread, event.start.value + lengthOf(event) / 2});
  calls_.emplace_back(tracks_.passes.now, event);
}

void DeviceActivity::take(int /*stream*/, const DeviceWork& event) {
  work_.emplace_back(tracks_.passes.now, event);
}

void DeviceActivity::take(int /*stream*/, const Synchronization& event) {
  syncs_.emplace_back(tracks_.passes.now, event);
}

void DeviceActivity::take(int /*stream*/, const EventRecorded& event) {
  streamOfEvent_.add(event.event, event.stream);
}

void DeviceActivity::take(int /*stream*/, const Overhead& event) {
  if (!tracks_.hasRank()) return;
  tracks_.add({TrackKey::Kind::Overhead}, {.name = names_[event.name],
                                           .category = tracks_.intern("overhead"),
                                           .startNs = event.start.value,
                                           .durNs = lengthOf(event)});
}

NewSpan DeviceActivity::spanOf(const auto& event, std::string_view category, const Launch& launch,
                               const Cause& cause) {
  return {.name = names_[event.name],
          .category = tracks_.intern(category),
          .startNs = event.start.value,
          .durNs = lengthOf(event),
          .step = host_.stepAt(launch.timeNs),
          .microbatch = cause.microbatch,
          .action = cause.action,
          .correlation = tracks_.correlationInRank(event.correlation)};
}

void DeviceActivity::write(const CudaCall& call, const Launch& /*launch*/) {
  const Launch own{call.thread, call.start.value + lengthOf(call) / 2};
  NewSpan span =
      spanOf(call, call.driver ? "cuda_driver" : "cuda_runtime", own, host_.causeAt(own.thread, own.timeNs));
  if (call.result != 0) span.arguments = tracks_.arguments(fmt::format(R"("result":{})", call.result));
  tracks_.add({TrackKey::Kind::Calls, call.thread}, span);
}

void DeviceActivity::write(const DeviceWork& work, const Launch& launch) {
  // When it ran says nothing of its cause, since the host is by then elsewhere.
  const Cause cause = launch.thread < 0 ? Cause{} : host_.causeAt(launch.thread, launch.timeNs);
  const bool kernel = work.kind == WorkKind::Kernel;
  NewSpan span = spanOf(work,
                        kernel                          ? "kernel"
                        : work.kind == WorkKind::Memcpy ? "memcpy"
                                                        : "memset",
                        launch, cause);
  span.arguments = tracks_.arguments(argumentsOf(work, cause));
  if (kernel)
    nccl_.claim(launch.thread, launch.timeNs, span);
  else
    span.bytes = work.bytes;
  tracks_.add({.kind = TrackKey::Kind::Stream, .device = work.device, .stream = work.stream}, span);
}

void DeviceActivity::write(const Synchronization& sync, const Launch& launch) {
  NewSpan span = spanOf(sync, "cuda_sync", launch, host_.causeAt(launch.thread, launch.timeNs));
  std::string members;
  if (sync.stream >= 0) addMember(members, "stream", sync.stream);
  if (const auto awaited = streamOfEvent_.find(sync.event)) addMember(members, "wait_on_stream", *awaited);
  span.arguments = tracks_.arguments(members);
  tracks_.add({TrackKey::Kind::Calls, launch.thread}, span);
}

template <class E>
void DeviceActivity::settle(Queue<E>& queue) {
  const Passes& passes = tracks_.passes;
  for (; !queue.empty(); queue.pop_front()) {
    const auto& [pass, event] = queue.front();
    const std::optional<Launch> launch = launches_.find(event.correlation);
    if (!(launch ? passes.settled(pass) : passes.overdue(pass)) && queue.size() <= Passes::kMostHeld) return;
    write(event, launch.value_or(Launch{-1, event.start.value}));
  }
}

void DeviceActivity::settle() {
  settle(work_);
  // Calls alone do not make a rank: a launcher may only have counted the GPUs.
  if (!tracks_.hasRank() && tracks_.source.rank < 0 && calls_.size() < Passes::kMostHeld) return;
  settle(calls_);
  settle(syncs_);
}

}  // namespace weft::capture

#include "profiler/collect/nccl_operations.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace weft::capture {
namespace {

/// The GPU's timer and the host's clock drift apart by less than one part in this many.
constexpr std::int64_t kDriftDivisor = 20'000;
constexpr std::int64_t kMostBytes = std::int64_t{1} << 42;

/// AllReduce is all_reduce.
std::string trafficOf(std::string_view function) {
  std::string word;
  for (const unsigned char letter : function) {
    if (std::isupper(letter) != 0 && !word.empty()) word += '_';
    word += static_cast<char>(std::tolower(letter));
  }
  return word;
}

}  // namespace

void NcclOperations::take(int /*stream*/, const NcclCommunicator& event) {
  tracks_.job.addMember(event.communicator, event.name, event.size, event.index, tracks_.rank());
}

void NcclOperations::take(int /*stream*/, const NcclOperation& event) {
  Operation& operation = operations_[event.id];
  operation.event = event;
  operation.event->function = operation.event->datatype = operation.event->algorithm = {};
  operation.function = event.function;
  operation.arguments = fmt::format(R"("datatype":{},"channels":{})", quoted(event.datatype), event.channels);
  if (!event.algorithm.empty()) operation.arguments += R"(,"algorithm":)" + quoted(event.algorithm);
  operation.pass = tracks_.passes.now;
  if (event.thread == 0) return;
  Launch& launch = launches_[{event.thread, event.launchStartNs}];
  launch.endNs = event.launchEndNs;
  launch.operations.push_back(event.id);
}

void NcclOperations::take(int /*stream*/, const NcclChannel& event) {
  Operation& operation = operations_[event.operation];
  operation.pass = tracks_.passes.now;
  ++(event.ended ? operation.ended : operation.begun);
  if (event.ended)
    operation.deviceEndNs = std::max(operation.deviceEndNs, event.deviceNs.value);
  else
    operation.deviceStartNs = std::min(operation.deviceStartNs, event.deviceNs.value);
  operation.leastLagNs = std::min(operation.leastLagNs, event.time.value - event.deviceNs.value);
}

void NcclOperations::claim(std::int64_t thread, std::int64_t launchNs, NewSpan& kernel) {
  auto launch = launches_.upper_bound({thread, launchNs});
  if (launch == launches_.begin()) return;
  --launch;
  if (launch->first.first != thread || launch->second.endNs < launchNs) return;
  const std::vector<std::int64_t>& ids = launch->second.operations;
  for (const std::int64_t id : ids) {
    const auto found = operations_.find(id);
    if (found == operations_.end() || !found->second.event) continue;
    Operation& operation = found->second;
    operation.kernel = kernel;
    operation.pass = tracks_.passes.now;
    operation.shared = ids.size() > 1;
    operation.onKernel = id == ids.front();
    if (operation.onKernel) describe(operation, kernel);
  }
  launches_.erase(launch);
}

void NcclOperations::describe(const Operation& operation, NewSpan& span) {
  const NcclOperation& event = *operation.event;
  CapturedJob& job = tracks_.job;
  const bool perRank = operation.function == "AllGather" || operation.function == "ReduceScatter";
  span.traffic = tracks_.intern(trafficOf(operation.function));
  span.peer = job.rankAt(event.communicator, event.peer);
  span.communicator = job.communicatorId(event.communicator);
  span.sequence = event.sequence;
  span.bytes = std::clamp<std::int64_t>(event.bytes, 0, kMostBytes) *
               (perRank ? std::max(job.sizeOf(event.communicator), 1) : 1);
}

bool NcclOperations::isReady(const Operation& operation, bool expectKernels) const {
  const Passes& passes = tracks_.passes;
  if (passes.last || operations_.size() > Passes::kMostHeld) return true;
  if (!operation.event) return passes.overdue(operation.pass);
  // However long it takes, one that has not ended may be waiting for another rank.
  const bool timed = operation.ended > 0 && operation.ended >= operation.begun;
  if (!timed && !operation.kernel) return false;
  const bool whole = timed && operation.ended >= operation.event->channels &&
                     (operation.kernel || !expectKernels || operation.event->thread == 0);
  return whole ? passes.settled(operation.pass) : passes.overdue(operation.pass);
}

/// A notice never comes before what it reports, so the shortest lag of late is nearest to the true offset.
std::int64_t NcclOperations::offsetFor(const Operation& operation) {
  const NcclOperation& event = *operation.event;
  Offset& offset = offsets_[{event.communicator, event.index}];
  const std::int64_t drift = std::abs(event.time.value - offset.atNs) / kDriftDivisor;
  if (offset.ns >= operation.leastLagNs - drift) offset = {operation.leastLagNs, event.time.value};
  return offset.ns;
}

void NcclOperations::write(const Operation& operation, std::int64_t endNs) {
  const NcclOperation& event = *operation.event;
  const Cause cause = host_.causeAt(event.thread, event.time.value);
  NewSpan span{.name = tracks_.intern("nccl " + operation.function),
               .startNs = event.time.value,
               .step = host_.stepAt(event.time.value),
               .microbatch = cause.microbatch,
               .action = cause.action,
               .correlation = operation.kernel ? operation.kernel->correlation : -1,
               .arguments = tracks_.arguments(operation.arguments)};
  describe(operation, span);

  const bool timed = operation.begun > 0 && operation.ended >= operation.begun &&
                     operation.deviceEndNs >= operation.deviceStartNs;
  if (operation.kernel && !(timed && operation.shared)) {
    span.startNs = operation.kernel->startNs;
    span.durNs = operation.kernel->durNs;
  } else if (operation.begun > 0) {
    const std::int64_t offsetNs = offsetFor(operation);
    span.startNs = std::clamp(operation.deviceStartNs + offsetNs, std::min(span.startNs, endNs), endNs);
    span.unfinished = operation.ended < operation.begun;
    span.durNs = timed ? operation.deviceEndNs - operation.deviceStartNs : 0;
    if (span.unfinished) span.durNs = endNs - span.startNs;
  } else {
    span.instant = true;  // It was enqueued, and no more is known.
  }
  if (const auto& kernel = operation.kernel; kernel && span.durNs <= kernel->durNs)
    span.startNs = std::clamp(span.startNs, kernel->startNs, kernel->startNs + kernel->durNs - span.durNs);
  // The analysis must meet each operation once, here or on its kernel.
  span.category = tracks_.intern(operation.onKernel || span.instant ? "nccl" : "communication");
  tracks_.add({.kind = TrackKey::Kind::Nccl, .communicator = span.communicator}, span);
}

void NcclOperations::settle(bool expectKernels, std::int64_t endNs) {
  for (auto entry = operations_.begin(); entry != operations_.end();) {
    const Operation& operation = entry->second;
    if (!isReady(operation, expectKernels)) {
      ++entry;
      continue;
    }
    if (operation.event) {
      write(operation, endNs);
      launches_.erase({operation.event->thread, operation.event->launchStartNs});
    }
    entry = operations_.erase(entry);
  }
}

}  // namespace weft::capture

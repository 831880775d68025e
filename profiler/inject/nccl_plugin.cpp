#include <algorithm>
#include <string>

#include "profiler/inject/nccl_abi.h"
#include "profiler/inject/process.h"

namespace weft::capture {
namespace {

struct Datatype {
  Text name;
  int bytes;
};
/// NCCL calls ncclUint8 "Unknown", so that is what any other name is taken for.
constexpr std::array<Datatype, 12> kDatatypes{{{"ncclUint8", 1},
                                               {"ncclInt8", 1},
                                               {"ncclInt32", 4},
                                               {"ncclUint32", 4},
                                               {"ncclInt64", 8},
                                               {"ncclUint64", 8},
                                               {"ncclFloat16", 2},
                                               {"ncclFloat32", 4},
                                               {"ncclFloat64", 8},
                                               {"ncclBfloat16", 2},
                                               {"ncclFloat8e4m3", 1},
                                               {"ncclFloat8e5m2", 1}}};

std::size_t datatypeNamed(const char* name) {
  return (std::ranges::find(kDatatypes, ThreadLog::textOf(name), &Datatype::name) - kDatatypes.begin()) %
         kDatatypes.size();
}

/// Children are reported long after their parents have stopped, so a handle is a number and owns nothing.
struct Handle {
  enum class Kind : std::uint8_t { Other = 1, Launch, Group, Datatype, Operation, Channel };
  static constexpr int kKindBits = 3;
  Kind kind = Kind::Other;
  std::uint64_t value = 0;

  static Handle from(const void* handle) {
    const auto bits = reinterpret_cast<std::uintptr_t>(handle);
    return {static_cast<Kind>(bits % (1U << kKindBits)), bits >> kKindBits};
  }
  void* pointer() const { return reinterpret_cast<void*>(value << kKindBits | static_cast<unsigned>(kind)); }
};

struct Communicator {
  std::int64_t id;
  int index;
  /// NCCL does not number messages, so they are counted here: sends, then receives, for each peer.
  std::vector<std::atomic<std::int64_t>> messages;
};

/// NCCL reports a kernel's launch, and then a group with the operations that the kernel carries.
struct Launch {
  std::int64_t startNs = 0, endNs = 0;
};
constinit thread_local Launch lastLaunch, groupLaunch;
constinit std::atomic<std::uint64_t> operationsStarted = 0;

/// NCCL reads its one mask again for every call.
class Mask final : public Source {
public:
  explicit Mask(int& mask) : mask_(mask) {}
  void setCapturing(bool on) override {
    // Messages are counted all the time, or two ranks would number them differently after a pause.
    constexpr int kAlways = nccl::kP2p;
    constexpr int kAll = kAlways | nccl::kGroup | nccl::kColl | nccl::kKernelChannel | nccl::kGroupApi |
                         nccl::kCollApi | nccl::kP2pApi | nccl::kKernelLaunch;
    std::atomic_ref(mask_).store(on ? kAll : kAlways, std::memory_order_relaxed);
  }

private:
  int& mask_;
};

int init(void** context, std::uint64_t id, int* mask, const char* name, int /*nodes*/, int ranks, int rank,
         nccl::Logger /*logger*/) noexcept {
  *context = nullptr;
  Recorder* process = recorder();
  if (process == nullptr || ranks < 1 || ranks > kMaxRanks) return nccl::kSuccess;
  const auto communicator = static_cast<std::int64_t>(id);
  try {
    *context = new Communicator{communicator, rank, std::vector<std::atomic<std::int64_t>>(2 * ranks)};
    process->write(NcclCommunicator{communicator, rank, ranks, ThreadLog::textOf(name)});
    process->add(*new Mask(*mask));
  } catch (const std::bad_alloc&) {
    process->warn("An NCCL communicator is not recorded, for lack of memory.");
  }
  return nccl::kSuccess;
}

Handle writeOperation(ThreadLog& log, const Communicator& communicator, NcclOperation operation) {
  if (!log.capturing()) return {};
  const Handle handle{Handle::Kind::Operation, ++operationsStarted};
  operation.time = log.now();
  operation.id = static_cast<std::int64_t>(handle.value);
  operation.communicator = communicator.id;
  operation.index = communicator.index;
  operation.thread = groupLaunch.endNs != 0 ? log.thread() : 0;
  operation.launchStartNs = groupLaunch.startNs;
  operation.launchEndNs = groupLaunch.endNs;
  log.write(operation);
  return handle;
}

Handle startCollective(ThreadLog& log, const Communicator& communicator, const nccl::Descriptor& event) {
  const auto& coll = event.coll;
  const Text function = ThreadLog::textOf(coll.function);
  const Datatype& counted = kDatatypes[datatypeNamed(coll.datatype)];
  // An all-gather or a broadcast is counted in bytes by now; only its parent knew the type.
  const Handle parent = Handle::from(event.parent);
  const Datatype& real = parent.kind == Handle::Kind::Datatype ? kDatatypes.at(parent.value) : counted;
  const std::string algorithm =
      std::string(ThreadLog::textOf(coll.algorithm)).append(" ").append(ThreadLog::textOf(coll.protocol));
  return writeOperation(log, communicator,
                        {.sequence = static_cast<std::int64_t>(coll.sequence),
                         .bytes = static_cast<std::int64_t>(coll.count * counted.bytes),
                         .peer = function == "Broadcast" || function == "Reduce" ? coll.root : -1,
                         .channels = coll.channels,
                         .function = function,
                         .datatype = real.name,
                         .algorithm = algorithm});
}

Handle startMessage(ThreadLog& log, Communicator& communicator, const nccl::Descriptor& event) {
  const auto& p2p = event.p2p;
  const Text function = ThreadLog::textOf(p2p.function);
  const std::size_t slot = 2 * static_cast<std::size_t>(p2p.peer) + (function == "Send" ? 0 : 1);
  if (slot >= communicator.messages.size()) return {};
  const Datatype& datatype = kDatatypes[datatypeNamed(p2p.datatype)];
  return writeOperation(log, communicator,
                        {.sequence = communicator.messages[slot]++,
                         .bytes = static_cast<std::int64_t>(p2p.count * datatype.bytes),
                         .peer = p2p.peer,
                         .channels = p2p.channels,
                         .function = function,
                         .datatype = datatype.name});
}

void writeChannel(ThreadLog& log, const Handle& operation, std::uint64_t deviceNs, bool ended) {
  log.write(NcclChannel{
      log.now(), {static_cast<std::int64_t>(deviceNs)}, static_cast<std::int64_t>(operation.value), ended});
}

Handle start(ThreadLog& log, Communicator& communicator, const nccl::Descriptor& event) {
  switch (event.type) {
    case nccl::kCollApi: return {Handle::Kind::Datatype, datatypeNamed(event.collApi.datatype)};
    case nccl::kKernelLaunch: lastLaunch = {log.now().value, 0}; return {Handle::Kind::Launch};
    case nccl::kGroup: groupLaunch = std::exchange(lastLaunch, {}); return {Handle::Kind::Group};
    case nccl::kColl: return startCollective(log, communicator, event);
    case nccl::kP2p: return startMessage(log, communicator, event);
    case nccl::kKernelChannel: {
      const Handle operation = Handle::from(event.parent);
      if (operation.kind != Handle::Kind::Operation) return {};
      writeChannel(log, operation, event.kernelChannel.deviceNs, false);
      return {Handle::Kind::Channel, operation.value};
    }
    default: return {};
  }
}

int startEvent(void* context, void** handle, nccl::Descriptor* event) noexcept {
  ThreadLog* log = context != nullptr ? threadLog() : nullptr;
  *handle = log != nullptr ? start(*log, *static_cast<Communicator*>(context), *event).pointer() : nullptr;
  return nccl::kSuccess;
}

int stopEvent(void* handle) noexcept {
  const Handle::Kind kind = Handle::from(handle).kind;
  if (kind == Handle::Kind::Group) groupLaunch = {};
  if (kind == Handle::Kind::Launch)
    if (ThreadLog* log = threadLog()) lastLaunch.endNs = log->now().value;
  return nccl::kSuccess;
}

int recordEventState(void* handle, int state, nccl::StateArguments* arguments) noexcept {
  const Handle channel = Handle::from(handle);
  if (channel.kind == Handle::Kind::Channel && state == nccl::kKernelChannelStopped && arguments != nullptr)
    if (ThreadLog* log = threadLog()) writeChannel(*log, channel, arguments->deviceNs, true);
  return nccl::kSuccess;
}

int finalize(void* context) noexcept {
  delete static_cast<Communicator*>(context);
  return nccl::kSuccess;
}

}  // namespace

extern "C" const nccl::Profiler ncclProfiler_v5{"Weft",           init,    startEvent, stopEvent,
                                                recordEventState, finalize};

}  // namespace weft::capture

#pragma once
#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>
#include <variant>

#include "storage/spool/spool_reader.h"
#include "storage/spool/spool_writer.h"

// What the capture library writes into a spool. Each event's fields() is its layout there, so fields may only
// be appended. Times are nanoseconds of CLOCK_REALTIME.
namespace weft::capture {

using Time = spool::Fixed;
using Text = std::string_view;

inline constexpr int kSharedStream = 0, kDeviceStream = 1, kFirstThreadStream = 2;

/// Each of these has its own stack of ranges on each thread. NVTX's named domains follow them.
inline constexpr int kApiDomain = 0, kActionDomain = 1, kNvtxDomain = 2, kDomains = 64;

/// The first event of a spool.
struct Process {
  std::int64_t forkedFrom = 0;  ///< The pid of the recording process that this one is a copy of.
  int worldSize = 0;
  Text program;
  static auto fields(auto& e) { return std::tie(e.forkedFrom, e.worldSize, e.program); }
};
/// The stream's next events are this thread's.
struct Thread {
  std::int64_t thread = 0;
  static auto fields(auto& e) { return std::tie(e.thread); }
};
struct ThreadName {
  std::int64_t thread = 0;
  Text name;
  static auto fields(auto& e) { return std::tie(e.thread, e.name); }
};
struct Warning {
  Time time;
  Text message;
  static auto fields(auto& e) { return std::tie(e.time, e.message); }
};
struct Fact {
  Text key, value;
  static auto fields(auto& e) { return std::tie(e.key, e.value); }
};
struct Capturing {
  Time time;
  bool on = false;
  static auto fields(auto& e) { return std::tie(e.time, e.on); }
};
/// The process is ending in good order.
struct Exit {
  Time time;
  static auto fields(auto& e) { return std::tie(e.time); }
};
/// Device records that never reached the spool.
struct Lost {
  Time start, end;
  std::int64_t records = 0;
  Text reason;
  static auto fields(auto& e) { return std::tie(e.start, e.end, e.records, e.reason); }
};

/// `level` counts the domain's open ranges, also those begun while nothing was captured.
struct RangePush {
  Time time;
  int domain = 0, level = 0;
  Text name;
  static auto fields(auto& e) { return std::tie(e.time, e.domain, e.level, e.name); }
};
struct ActionPush {
  Time time;
  int level = 0, microbatch = -1, action = -1;
  Text name;
  static auto fields(auto& e) { return std::tie(e.time, e.level, e.microbatch, e.action, e.name); }
};
struct RangePop {
  Time time;
  int domain = 0, level = 0;
  static auto fields(auto& e) { return std::tie(e.time, e.domain, e.level); }
};
/// A range that need not nest, and that any thread may end.
struct RangeStart {
  Time time;
  std::int64_t id = 0;
  Text name;
  static auto fields(auto& e) { return std::tie(e.time, e.id, e.name); }
};
struct RangeEnd {
  Time time;
  std::int64_t id = 0;
  static auto fields(auto& e) { return std::tie(e.time, e.id); }
};
struct Mark {
  Time time;
  Text name;
  static auto fields(auto& e) { return std::tie(e.time, e.name); }
};
struct Counter {
  Time time;
  double value = 0;
  Text name;
  static auto fields(auto& e) { return std::tie(e.time, e.value, e.name); }
};
struct StepBegin {
  Time time;
  std::int64_t step = 0;
  static auto fields(auto& e) { return std::tie(e.time, e.step); }
};
struct StepEnd {
  Time time;
  static auto fields(auto& e) { return std::tie(e.time); }
};

/// Defines a number that later device events use in place of `text`.
struct Name {
  std::int64_t id = 0;
  Text text;
  static auto fields(auto& e) { return std::tie(e.id, e.text); }
};
/// A call of the CUDA runtime or driver.
struct CudaCall {
  Time start, end;
  std::int64_t name = 0, thread = 0, correlation = 0, result = 0;
  bool driver = false;
  static auto fields(auto& e) {
    return std::tie(e.start, e.end, e.name, e.thread, e.correlation, e.result, e.driver);
  }
};
enum class WorkKind : std::uint8_t { Kernel, Memcpy, Memset };
struct DeviceWork {
  Time start, end;
  WorkKind kind = WorkKind::Kernel;
  std::int64_t name = 0, device = 0, stream = 0, correlation = 0;
  std::int64_t graph = 0, graphNode = 0;  ///< 0 outside a graph.
  std::int64_t bytes = 0;                 ///< For a kernel, its shared memory.
  int toDevice = -1;                      ///< Of a copy between peers.
  int registers = 0, gridX = 0, gridY = 0, gridZ = 0, blockX = 0, blockY = 0, blockZ = 0;
  static auto fields(auto& e) {
    return std::tie(e.start, e.end, e.kind, e.name, e.device, e.stream, e.correlation, e.graph, e.graphNode,
                    e.bytes, e.toDevice, e.registers, e.gridX, e.gridY, e.gridZ, e.blockX, e.blockY,
                    e.blockZ);
  }
};
/// The times are those of the host's call. `stream` and `event` are -1 where they do not apply.
struct Synchronization {
  Time start, end;
  std::int64_t name = 0, correlation = 0, stream = -1, event = -1;
  static auto fields(auto& e) { return std::tie(e.start, e.end, e.name, e.correlation, e.stream, e.event); }
};
/// `event` names this recording of a CUDA event; the event's own id is used again and again.
struct EventRecorded {
  std::int64_t correlation = 0, stream = 0, event = 0;
  static auto fields(auto& e) { return std::tie(e.correlation, e.stream, e.event); }
};
/// Time that CUPTI or the driver took for itself.
struct Overhead {
  Time start, end;
  std::int64_t name = 0;
  static auto fields(auto& e) { return std::tie(e.start, e.end, e.name); }
};

struct NcclCommunicator {
  std::int64_t communicator = 0;
  int index = 0, size = 0;
  Text name;
  static auto fields(auto& e) { return std::tie(e.communicator, e.index, e.size, e.name); }
};
struct NcclOperation {
  Time time;  ///< When it was enqueued.
  std::int64_t id = 0, communicator = 0, sequence = 0;
  std::int64_t bytes = 0;    ///< Of one rank's part, for all-gather and reduce-scatter.
  int index = 0, peer = -1;  ///< Within the communicator; `peer` is the root of a broadcast or a reduce.
  int channels = 0;
  /// Its kernel was launched by this thread between these times. All are 0 in a graph.
  std::int64_t thread = 0, launchStartNs = 0, launchEndNs = 0;
  Text function, datatype, algorithm;
  static auto fields(auto& e) {
    return std::tie(e.time, e.id, e.communicator, e.sequence, e.bytes, e.index, e.peer, e.channels, e.thread,
                    e.launchStartNs, e.launchEndNs, e.function, e.datatype, e.algorithm);
  }
};
/// One channel began or ended an operation at `deviceNs` of the GPU's own timer, as was noticed at `time`.
struct NcclChannel {
  Time time, deviceNs;
  std::int64_t operation = 0;
  bool ended = false;
  static auto fields(auto& e) { return std::tie(e.time, e.deviceNs, e.operation, e.ended); }
};

/// An event's record type is its place here plus kFirstType, so new ones go last.
using Event = std::variant<Process, Thread, ThreadName, Warning, Fact, Capturing, Exit, Lost, RangePush,
                           ActionPush, RangePop, RangeStart, RangeEnd, Mark, Counter, StepBegin, StepEnd,
                           Name, CudaCall, DeviceWork, Synchronization, EventRecorded, Overhead,
                           NcclCommunicator, NcclOperation, NcclChannel>;
inline constexpr std::uint16_t kFirstType = 32;

template <class E>
[[gnu::always_inline]] inline void append(SpoolStream& stream, const E& event) {
  constexpr auto kType = static_cast<std::uint16_t>(kFirstType + Event(E{}).index());
  std::apply([&](const auto&... fields) { stream.append(kType, fields...); }, E::fields(event));
}

/// Nothing for a type that this version does not know, or for a time that no clock gives. Texts point into
/// the record.
std::optional<Event> decode(const SpoolRecord& record);

}  // namespace weft::capture

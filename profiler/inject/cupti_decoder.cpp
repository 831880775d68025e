#ifdef WEFT_WITH_CUPTI
#include "profiler/inject/cupti_decoder.h"

#include <cxxabi.h>
#include <fmt/core.h>

#include <memory>

namespace weft::capture {
namespace {

Time timeOf(std::uint64_t timestamp) { return {static_cast<std::int64_t>(timestamp)}; }

bool isTimed(const auto& record) { return record.start != 0 && record.end >= record.start; }

template <class Record>
const Record& as(const CUpti_Activity& record) {
  return reinterpret_cast<const Record&>(record);
}

template <std::size_t Size>
const char* wordAt(const std::array<const char*, Size>& words, std::size_t index) {
  return words[index < Size ? index : 0];
}

const char* memoryName(std::size_t kind) {
  return wordAt(std::array{"Unknown", "Pageable", "Pinned", "Device", "Array", "Managed", "Device Static",
                           "Managed Static"},
                kind);
}

/// As PyTorch's profiler names them, so that recorded and imported runs compare.
std::string copyName(const auto& copy) {
  constexpr std::array kDirections{"Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                   "AtoD",    "DtoA", "DtoD", "HtoH", "PtoP"};
  return fmt::format("Memcpy {} ({} -> {})", wordAt(kDirections, copy.copyKind), memoryName(copy.srcKind),
                     memoryName(copy.dstKind));
}

/// cudaLaunchKernel_v7000 is cudaLaunchKernel.
std::string_view withoutVersion(std::string_view name) {
  const std::size_t mark = name.rfind("_v");
  const bool versioned = mark != std::string_view::npos &&
                         name.find_first_not_of("0123456789", mark + 2) == std::string_view::npos;
  return versioned ? name.substr(0, mark) : name;
}

std::string demangled(const std::string& name) {
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : name;
}

}  // namespace

std::int64_t CuptiDecoder::decode(std::span<std::uint8_t> buffer) {
  std::int64_t untimed = 0;
  CUpti_Activity* record = nullptr;
  while (!buffer.empty()) {
    const CUptiResult result = api_.nextRecord(buffer.data(), buffer.size(), &record);
    // An incomplete record, which a forced flush can deliver, hides the rest of its buffer.
    if (result != CUPTI_SUCCESS) return untimed + (result == CUPTI_ERROR_MAX_LIMIT_REACHED ? 0 : 1);
    if (!decode(*record)) ++untimed;
  }
  return untimed;
}

template <class Record>
bool CuptiDecoder::writeWork(const Record& record, DeviceWork work) {
  if (!isTimed(record)) return false;
  work.start = timeOf(record.start);
  work.end = timeOf(record.end);
  work.device = record.deviceId;
  work.stream = record.streamId;
  work.correlation = record.correlationId;
  work.graph = record.graphId;
  work.graphNode = static_cast<std::int64_t>(record.graphNodeId);
  if constexpr (requires { record.bytes; }) work.bytes = static_cast<std::int64_t>(record.bytes);
  append(stream_, work);
  return true;
}

bool CuptiDecoder::decode(const CUpti_Activity& record) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: return decodeKernel(as<CUpti_ActivityKernel10>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY: {
      const auto& copy = as<CUpti_ActivityMemcpy6>(record);
      return writeWork(copy, {.kind = WorkKind::Memcpy, .name = idOf(copyName(copy))});
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY2: {
      const auto& copy = as<CUpti_ActivityMemcpyPtoP4>(record);
      return writeWork(copy, {.kind = WorkKind::Memcpy,
                              .name = idOf(copyName(copy)),
                              .toDevice = static_cast<int>(copy.dstDeviceId)});
    }
    case CUPTI_ACTIVITY_KIND_MEMSET: {
      const auto& fill = as<CUpti_ActivityMemset4>(record);
      return writeWork(fill, {.kind = WorkKind::Memset,
                              .name = idOf(fmt::format("Memset ({})", memoryName(fill.memoryKind)))});
    }
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER: decodeCall(as<CUpti_ActivityAPI>(record)); break;
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
      decodeSynchronization(as<CUpti_ActivitySynchronization2>(record));
      break;
    case CUPTI_ACTIVITY_KIND_CUDA_EVENT: {
      const auto& event = as<CUpti_ActivityCudaEvent2>(record);
      append(stream_, EventRecorded{event.correlationId, event.streamId,
                                    static_cast<std::int64_t>(event.cudaEventSyncId)});
      break;
    }
    case CUPTI_ACTIVITY_KIND_OVERHEAD: decodeOverhead(as<CUpti_ActivityOverhead3>(record)); break;
    default: break;
  }
  return true;
}

bool CuptiDecoder::decodeKernel(const CUpti_ActivityKernel10& kernel) {
  return writeWork(kernel, {.kind = WorkKind::Kernel,
                            .name = idOf(kernel.name != nullptr ? kernel.name : "unnamed kernel"),
                            .bytes = std::int64_t{kernel.staticSharedMemory} + kernel.dynamicSharedMemory,
                            .registers = kernel.registersPerThread,
                            .gridX = kernel.gridX,
                            .gridY = kernel.gridY,
                            .gridZ = kernel.gridZ,
                            .blockX = kernel.blockX,
                            .blockY = kernel.blockY,
                            .blockZ = kernel.blockZ});
}

void CuptiDecoder::decodeCall(const CUpti_ActivityAPI& call) {
  if (!isTimed(call)) return;
  const bool driver = call.kind == CUPTI_ACTIVITY_KIND_DRIVER;
  const char* name = nullptr;
  api_.callbackName(driver ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API, call.cbid, &name);
  const std::int64_t id =
      name != nullptr ? idOf(withoutVersion(name)) : idOf(fmt::format("CUDA call {}", +call.cbid));
  append(stream_, CudaCall{timeOf(call.start), timeOf(call.end), id, call.threadId, call.correlationId,
                           call.returnValue, driver});
}

void CuptiDecoder::decodeSynchronization(const CUpti_ActivitySynchronization2& sync) {
  if (!isTimed(sync)) return;
  constexpr std::array kNames{"Sync", "Event Sync", "Stream Wait Event", "Stream Sync", "Context Sync"};
  const bool waits = sync.type == CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT;
  const bool onEvent = waits || sync.type == CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE;
  const bool onStream = waits || sync.type == CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE;
  append(stream_, Synchronization{timeOf(sync.start), timeOf(sync.end), idOf(wordAt(kNames, sync.type)),
                                  sync.correlationId, onStream ? std::int64_t{sync.streamId} : -1,
                                  onEvent ? static_cast<std::int64_t>(sync.cudaEventSyncId) : -1});
}

void CuptiDecoder::decodeOverhead(const CUpti_ActivityOverhead3& overhead) {
  if (!isTimed(overhead)) return;
  constexpr std::array kNames{
      "Driver Overhead", "Buffer Flush",          "Instrumentation",     "Resource",
      "Module Loading",  "Lazy Function Loading", "Command Buffer Full", "Activity Buffer Request"};
  const char* name = overhead.overheadKind == CUPTI_ACTIVITY_OVERHEAD_DRIVER_COMPILER
                         ? "Driver Compiler"
                         : wordAt(kNames, static_cast<std::size_t>(overhead.overheadKind) >> 16);
  append(stream_, Overhead{timeOf(overhead.start), timeOf(overhead.end), idOf(name)});
}

std::int64_t CuptiDecoder::idOf(std::string_view name) {
  if (const auto known = names_.find(name); known != names_.end()) return known->second;
  const auto& [text, id] = *names_.emplace(name, std::ssize(names_) + 1).first;
  append(stream_, Name{id, demangled(text)});
  return id;
}

}  // namespace weft::capture
#endif

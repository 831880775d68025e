#pragma once
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "profiler/capture/spool_records.h"
#include "profiler/inject/nccl_abi.h"
#include "tests/profiler/inject/stand_in_cupti.h"

namespace weft {

/// Finds a symbol as the driver and NCCL do: in the library that a variable names.
inline void* injected(const char* variable, const char* symbol) {
  return dlsym(dlopen(std::getenv(variable), RTLD_NOW | RTLD_LOCAL), symbol);
}

/// Reports what the driver and a GPU would, in records laid out by CUPTI's own headers.
class StandInGpu {
public:
  static constexpr std::uint64_t kWorkNs = 5000;

  StandInGpu() { reinterpret_cast<int (*)()>(injected("CUDA_INJECTION64_PATH", "InitializeInjection"))(); }

  static void report(const auto& record) { standInReport(&record, sizeof record); }

  /// Returns the call's correlation id.
  std::uint32_t call(CUpti_CallbackId function, CUpti_ActivityKind kind = CUPTI_ACTIVITY_KIND_RUNTIME) {
    CUpti_ActivityAPI api{.kind = kind, .cbid = function, .start = now()};
    usleep(20);
    api.end = now();
    api.threadId = static_cast<std::uint32_t>(gettid());
    api.correlationId = ++calls_;
    report(api);
    return calls_;
  }

  /// The device runs 30 ms behind the host, so when work runs says nothing of what launched it.
  template <class Record>
  Record work(CUpti_ActivityKind kind, std::uint32_t correlation, std::uint32_t stream = 7) {
    Record record{.kind = kind};
    record.start = busyUntilNs_ = std::max(busyUntilNs_, now() + 30'000'000);
    record.end = busyUntilNs_ += kWorkNs;
    record.deviceId = 1;
    record.streamId = stream;
    record.correlationId = correlation;
    return record;
  }

  CUpti_ActivityKernel10 kernel(const char* name, std::uint32_t correlation, std::uint32_t stream = 7) {
    auto record = work<CUpti_ActivityKernel10>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, correlation, stream);
    record.name = name;
    record.gridX = 4, record.gridY = 2, record.gridZ = 1;
    record.blockX = 128, record.blockY = record.blockZ = 1;
    record.registersPerThread = 40;
    record.staticSharedMemory = 16, record.dynamicSharedMemory = 1024;
    return record;
  }

  void launch(const char* name) {
    report(kernel(name, call(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000)));
  }
  static std::uint64_t now() { return static_cast<std::uint64_t>(wallClockNs()); }

private:
  std::uint32_t calls_ = 0;
  std::uint64_t busyUntilNs_ = 0;
};

/// Calls the plugin in the order that NCCL 2.28 does.
class StandInNccl {
public:
  static constexpr std::uint64_t kChannelNs = 3000, kStaggerNs = 500;

  StandInNccl(StandInGpu& gpu, int index, int size) : gpu_(gpu) {
    plugin_.init(&context_, 0xFEDC'BA98'7654'3210, &mask_, "world", 1, size, index, nullptr);
  }
  ~StandInNccl() { plugin_.finalize(context_); }
  StandInNccl(const StandInNccl&) = delete;
  StandInNccl& operator=(const StandInNccl&) = delete;

  static nccl::Descriptor collective(const char* function, std::uint64_t sequence, std::size_t count,
                                     const char* datatype) {
    return {.type = nccl::kColl,
            .coll = {sequence, function, nullptr, nullptr, count, 0, datatype, 2, 8, "RING", "LL"}};
  }
  static nccl::Descriptor message(const char* function, int peer) {
    return {.type = nccl::kP2p, .p2p = {function, nullptr, "ncclFloat32", 100, peer, 2}};
  }

  /// One kernel that carries `operations`. A hung one begins and never ends.
  void run(std::vector<nccl::Descriptor> operations, bool hangs = false) {
    void* api = start({.type = nccl::kCollApi, .collApi = {"", 0, "ncclBfloat16"}});
    stop(api);
    void* launch = start({.type = nccl::kKernelLaunch});
    const std::uint32_t correlation =
        gpu_.call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, CUPTI_ACTIVITY_KIND_DRIVER);
    stop(launch);
    void* group = start({.type = nccl::kGroup});
    std::vector<void*> handles;
    for (nccl::Descriptor& operation : operations) {
      operation.parent = api;
      stop(handles.emplace_back(start(operation)));
    }
    stop(group);
    if (!hangs) gpu_.report(gpu_.kernel("ncclDevKernel_Generic", correlation, 20));
    std::thread proxy([&] {
      for (void* handle : handles) runChannels(handle, hangs);
    });
    proxy.join();
  }

  /// The same in a graph: the group comes from a host callback, and no launch is reported.
  void replayGraph(const std::vector<nccl::Descriptor>& operations) {
    auto kernel =
        gpu_.kernel("ncclDevKernel_Generic", gpu_.call(CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000), 20);
    kernel.graphId = 6;
    kernel.start = StandInGpu::now();
    std::thread([&] {
      void* group = start({.type = nccl::kGroup});
      std::vector<void*> handles;
      for (const nccl::Descriptor& operation : operations) stop(handles.emplace_back(start(operation)));
      stop(group);
      for (void* handle : handles) runChannels(handle, false);
    }).join();
    kernel.end = StandInGpu::now();
    gpu_.report(kernel);
  }

private:
  /// The GPU's timer is a year behind the host's clock.
  void runChannels(void* operation, bool hangs) {
    const std::uint64_t startNs = StandInGpu::now() - 31'536'000'000'000'000;
    usleep(100);
    for (std::uint8_t channel = 0; channel < 2; ++channel) {
      const std::uint64_t ownNs = startNs + channel * kStaggerNs;
      void* handle =
          start({.type = nccl::kKernelChannel, .parent = operation, .kernelChannel = {channel, ownNs}});
      nccl::StateArguments end{ownNs + kChannelNs};
      if (handle == nullptr || hangs) continue;
      plugin_.recordEventState(handle, nccl::kKernelChannelStopped, &end);
      stop(handle);
    }
  }
  void* start(nccl::Descriptor event) {
    void* handle = nullptr;
    if ((__atomic_load_n(&mask_, __ATOMIC_RELAXED) & event.type) != 0)
      plugin_.startEvent(context_, &handle, &event);
    return handle;
  }
  void stop(void* handle) {
    if (handle != nullptr) plugin_.stopEvent(handle);
  }

  StandInGpu& gpu_;
  const nccl::Profiler& plugin_ =
      *static_cast<nccl::Profiler*>(injected("NCCL_PROFILER_PLUGIN", "ncclProfiler_v5"));
  void* context_ = nullptr;
  static inline int mask_ = 0;
};

}  // namespace weft

// A CUDA program without a GPU. Its argument names what it does; given options, it is a Weft worker.
#include <nvtx3/nvToolsExt.h>
#include <weft_capture.h>

#include <functional>
#include <map>

#include "app/worker/worker_main.h"
#include "tests/profiler/inject/stand_in_gpu.h"

namespace weft {
namespace {

void copyAndSynchronize(StandInGpu& gpu) {
  const auto copying = [&] { return gpu.call(CUPTI_RUNTIME_TRACE_CBID_cudaMemcpyAsync_v3020); };
  auto copy = gpu.work<CUpti_ActivityMemcpy6>(CUPTI_ACTIVITY_KIND_MEMCPY, copying());
  copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
  copy.srcKind = CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
  copy.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  copy.bytes = 5'000'000'000;
  gpu.report(copy);
  auto peer = gpu.work<CUpti_ActivityMemcpyPtoP4>(CUPTI_ACTIVITY_KIND_MEMCPY2, copying());
  peer.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
  peer.srcKind = peer.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  peer.bytes = 64;
  peer.dstDeviceId = 3;
  gpu.report(peer);
  auto fill = gpu.work<CUpti_ActivityMemset4>(CUPTI_ACTIVITY_KIND_MEMSET,
                                              gpu.call(CUPTI_RUNTIME_TRACE_CBID_cudaMemsetAsync_v3020));
  fill.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  fill.bytes = 256;
  gpu.report(fill);

  // One event is recorded on two streams, and the wait is for the first recording.
  for (const std::uint32_t stream : {7U, 9U})
    gpu.report(CUpti_ActivityCudaEvent2{.kind = CUPTI_ACTIVITY_KIND_CUDA_EVENT,
                                        .streamId = stream,
                                        .eventId = 1,
                                        .cudaEventSyncId = 100 + stream});
  const std::uint32_t waiting = gpu.call(CUPTI_RUNTIME_TRACE_CBID_cudaStreamWaitEvent_v3020);
  gpu.report(CUpti_ActivitySynchronization2{CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
                                            CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT, gpu.now(),
                                            gpu.now(), waiting, 0, 20, 1, 107});
  gpu.report(CUpti_ActivityOverhead3{.kind = CUPTI_ACTIVITY_KIND_OVERHEAD,
                                     .overheadKind = CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING,
                                     .start = gpu.now(),
                                     .end = gpu.now()});
}

void everyKind() {
  StandInGpu gpu;
  for (int step = 0; step < 3; ++step) {
    weftStepBegin(step);
    nvtxRangePushA("for\"ward");
    gpu.launch("_ZN2at6native4gemmIfEEvPT_");
    nvtxRangePop();
    nvtxRangePushA("backward");
    std::thread([&] { gpu.launch("from_autograd"); }).join();
    nvtxRangePop();
    copyAndSynchronize(gpu);
    const std::uint32_t replay = gpu.call(CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000);
    for (const std::uint64_t node : {1, 2}) {
      auto kernel = gpu.kernel("in_graph", replay);
      kernel.graphId = 6;
      kernel.graphNodeId = node;
      gpu.report(kernel);
    }
  }
}

void nvtxAlone() {
  nvtxNameOsThreadA(static_cast<std::uint32_t>(gettid()), "trainer");
  const nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
  nvtxEventAttributes_t event{.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringA(domain, "registered");
  nvtxRangePushW(L"wide é€😀");
  nvtxDomainRangePushEx(domain, &event);
  nvtxRangePop();  // Each domain has its own stack, so this ends the wide one.
  nvtxMarkA("mark");
  nvtxDomainRangePop(nvtxDomainCreateA("library"));
  const nvtxRangeId_t range = nvtxRangeStartA("across threads");
  std::thread([=] { nvtxRangeEnd(range); }).join();
  if (nvtxRangePop() >= 0) std::abort();
}

void flood() {
  StandInGpu gpu;
  standInHoldBuffers();
  for (int index = 0; index < 200'000; ++index) {
    auto kernel = gpu.kernel("flood", 0);
    // Without times, so that the test need not store them.
    if (index >= 1000) kernel.start = kernel.end = 0;
    gpu.report(kernel);
  }
}

/// It exits while a kernel of its only step is still running.
void leaveRunning(int milliseconds) {
  StandInGpu gpu;
  weftStepBegin(0);
  gpu.launch("before");
  const auto kernel = gpu.kernel("running", gpu.call(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000));
  standInReportRunning(&kernel, milliseconds);
  gpu.launch("after");
  weftStepEnd();
}

void exitWithoutFlushing() {
  StandInGpu gpu;
  for (int step = 0; step < 3; ++step) {
    if (step == 2) standInHoldBuffers();
    weftStepBegin(step);
    gpu.launch("gemm");
    usleep(40'000);
    weftStepEnd();
    if (step < 2) weftFlush();
  }
  _exit(0);
}

void waitForTheLoader() {
  StandInGpu gpu;
  for (int step = 0; step < 3; ++step) {
    weftStepBegin(step);
    nvtxRangePushA("next(DataLoader)");
    usleep(100'000);
    nvtxRangePop();
    gpu.launch("gemm");
  }
}

void profilerApi() {
  StandInGpu gpu;
  gpu.launch("before");
  standInCallDriver(CUPTI_DRIVER_TRACE_CBID_cuProfilerStart);
  gpu.launch("between");
  standInCallDriver(CUPTI_DRIVER_TRACE_CBID_cuProfilerStop);
  gpu.launch("after");
}

/// Ranks 4 and 6 of a job, as places 1 and 0 of a communicator.
void communicate(bool hangs) {
  const int index = std::string(std::getenv("RANK")) == "4" ? 1 : 0;
  StandInGpu gpu;
  StandInNccl nccl(gpu, index, 2);
  for (std::uint64_t step = 0; step < 3; ++step) {
    weftStepBegin(static_cast<std::int64_t>(step));
    nccl.run({nccl.collective("AllReduce", step, 1000, "ncclBfloat16")}, hangs && step == 2);
    if (hangs && step == 2) _exit(0);
    nccl.run({nccl.collective("AllGather", step, 512, "ncclInt8")});
    nccl.run({nccl.message("Send", 1 - index), nccl.message("Recv", 1 - index)});
    gpu.launch("compute");
  }
}

void communicateInGraphs() {
  const int index = std::string(std::getenv("RANK")) == "4" ? 1 : 0;
  StandInGpu gpu;
  StandInNccl nccl(gpu, index, 2);
  for (std::uint64_t step = 0; step < 3; ++step) {
    weftStepBegin(static_cast<std::int64_t>(step));
    nccl.replayGraph({nccl.collective("AllReduce", step, 1000, "ncclBfloat16")});
    nccl.replayGraph({nccl.message("Send", 1 - index), nccl.message("Recv", 1 - index)});
  }
}

TrainingEnd pretendToTrain(const Job& job, const RankOptions& options, Observer& observer) {
  StandInGpu gpu;
  StandInNccl nccl(gpu, options.rank, job.layout.ranks());
  for (std::int64_t step = 0; step < job.train.steps; ++step) {
    const std::int64_t startNs = wallClockNs();
    observer.begin(SpanTrack::Main, {.name = "forward", .step = step, .microbatch = 3, .action = 5}, startNs);
    gpu.launch("gemm");
    observer.begin(SpanTrack::Main, {.name = "all-reduce tensor", .step = step}, wallClockNs());
    nccl.run({nccl.collective("AllReduce", static_cast<std::uint64_t>(step), 10, "ncclBfloat16")});
    observer.end(SpanTrack::Main, wallClockNs());
    observer.end(SpanTrack::Main, wallClockNs());
    observer.stepFinished(
        {.step = step, .startNs = startNs, .endNs = wallClockNs(), .loss = 1, .tokens = 100});
  }
  return TrainingEnd::Finished;
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) {
  using namespace weft;
  const std::map<std::string, std::function<void()>> programs{{"kinds", everyKind},
                                                              {"nvtx", nvtxAlone},
                                                              {"flood", flood},
                                                              {"ends-late", [] { leaveRunning(300); }},
                                                              {"never-ends", [] { leaveRunning(3'600'000); }},
                                                              {"no-flush", exitWithoutFlushing},
                                                              {"loader", waitForTheLoader},
                                                              {"nccl-graphs", communicateInGraphs},
                                                              {"profiler-api", profilerApi},
                                                              {"nccl", [] { communicate(false); }},
                                                              {"nccl-hangs", [] { communicate(true); }}};
  if (argc != 2) workerMain(argc, argv, builtinEncoderKinds(), pretendToTrain);
  programs.at(argv[1])();
}

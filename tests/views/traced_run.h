#pragma once
#include <string>

#include "profiler/analysis/trace_analysis.h"

namespace weft {

/// A trace of ranks 3 and 900 with no steps, two streams, kernels that partly overlap, and lost records.
inline std::string writeTracedRun(const std::string& path) {
  RunWriter writer(path, {.origin = RunOrigin::Imported});
  for (const int rank : {3, 900}) {
    const auto add = [&](TrackId track, const char* name, const char* category, std::int64_t startNs) {
      writer.addSpan({.track = track,
                      .name = writer.intern(name),
                      .category = writer.intern(category),
                      .startNs = startNs,
                      .durNs = 4000});
    };
    const TrackId stream = writer.addTrack(rank, TrackKind::Device, "stream 7");
    add(writer.addTrack(rank, TrackKind::Main, "python"), "cudaLaunchKernel", "cuda_runtime", 1000);
    add(stream, "gemm", "kernel", 2000);
    add(stream, "softmax", "kernel", 3000);
    add(writer.addTrack(rank, TrackKind::Device, "stream 20"), "ncclDevKernel_AllReduce", "kernel", 2500);
    add(stream, "adam", "kernel", 12000);
  }
  writer.addLoss({.rank = 900, .startNs = 8000, .endNs = 11000, .records = 5, .reason = "a buffer was full"});
  analyzeTrace(writer);
  writer.finish(RunState::Finished);
  return path;
}

}  // namespace weft

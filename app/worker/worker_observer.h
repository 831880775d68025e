#pragma once
#include <filesystem>
#include <memory>

#include "engine/job/job.h"
#include "profiler/capture/spool_observer.h"

namespace weft {

/// A worker's Observer. On a GPU it also tells the capture library the step and the action that the rank is
/// in, so that kernels and NCCL operations are tied to the plan.
class WorkerObserver final : public SpoolObserver {
public:
  WorkerObserver(const std::filesystem::path& spools, int rank);
  ~WorkerObserver() override;

  /// Loads the library if the job may use a GPU. Call it before CUDA or any thread starts. A failure is only
  /// a warning.
  void captureDevice(const Job& job);
  /// Saves what the library still holds.
  void finish();

  void begin(SpanTrack track, const SpanInfo& span, std::int64_t timeNs) override;
  void end(SpanTrack track, std::int64_t timeNs) override;

private:
  struct Library;
  void loadLibrary();

  std::filesystem::path spools_;
  int rank_;
  std::unique_ptr<Library> library_;
  bool defaultWindow_ = false;
  std::int64_t step_ = -1;
};

}  // namespace weft

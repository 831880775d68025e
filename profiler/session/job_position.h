#pragma once
#include <cstdint>
#include <filesystem>
#include <optional>

#include "engine/job/job.h"
#include "profiler/session/temporary_folder.h"

namespace weft {

/// Where a job stands between runs. Keeps the checkpoints of a job that has no folder for them.
class JobPosition {
public:
  explicit JobPosition(std::filesystem::path checkpoint) : checkpoint_(std::move(checkpoint)) {}

  /// Empty at step 0.
  const std::filesystem::path& checkpoint() const { return checkpoint_; }
  /// Whether `job` has nothing left to do from here, and no checkpoints of its own that a new start would
  /// harm.
  bool startsOver(const Job& job) const;

  /// Call between runs: it removes all other private checkpoints.
  void moveTo(std::filesystem::path checkpoint, std::int64_t nextStep);
  void rewind() { moveTo({}, 0); }
  /// A folder, not made yet, for one run's checkpoints.
  std::filesystem::path newPrivateFolder();

private:
  std::filesystem::path checkpoint_;
  std::int64_t nextStep_ = 0;
  std::optional<TemporaryFolder> private_;
  int privateFolders_ = 0;
};

}  // namespace weft

#pragma once
#include <cstdint>
#include <filesystem>
#include <string>

#include "engine/job/job.h"

namespace weft {

/// What a checkpoint holds besides tensors.
struct CheckpointInfo {
  std::filesystem::path folder;
  std::int64_t nextStep = 0;
  std::int64_t updates = 0;  ///< Optimizer steps taken; fewer than nextStep if some were skipped.
  int shards = 0;
  std::string cursors;  ///< See Lanes::cursors.
};

/// Reads the checkpoint in `path`, or the latest one in its subfolders. Throws std::invalid_argument.
CheckpointInfo findCheckpoint(const std::filesystem::path& path);

/// Throws std::invalid_argument, naming the tensor, unless the checkpoint holds exactly the job's model.
void checkResumable(const CheckpointInfo& checkpoint, const Job& job);

}  // namespace weft

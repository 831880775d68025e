#include "profiler/session/job_position.h"

#include <string>

namespace weft {

bool JobPosition::startsOver(const Job& job) const {
  return job.checkpoint.dir.empty() && nextStep_ >= job.train.steps;
}

void JobPosition::moveTo(std::filesystem::path checkpoint, std::int64_t nextStep) {
  checkpoint_ = std::move(checkpoint);
  nextStep_ = nextStep;
  if (!private_) return;
  std::error_code ignored;
  for (const auto& folder : std::filesystem::directory_iterator(private_->path(), ignored))
    if (!std::filesystem::equivalent(folder, checkpoint_ / "..", ignored))
      std::filesystem::remove_all(folder, ignored);
}

std::filesystem::path JobPosition::newPrivateFolder() {
  if (!private_) private_.emplace();
  return private_->path() / std::to_string(++privateFolders_);
}

}  // namespace weft

#pragma once
#include <filesystem>
#include <string>
#include <vector>

#include "engine/job/job_file.h"

namespace weft {

/// A job as its user wrote it, which is what a run file records.
struct JobSource {
  std::filesystem::path file;  ///< Names the job in errors and anchors its paths.
  std::string text;
  std::vector<std::string> overrides;  ///< "KEY=VALUE"; a later one wins.
  EncoderKinds kinds = builtinEncoderKinds();

  /// Throws JobError.
  Job resolve() const { return parseJob(text, file, overrides, kinds); }
  /// A copy with further overrides.
  JobSource with(const std::vector<std::string>& more) const;
};

/// Reads a job file's text without judging it. Throws std::invalid_argument if it cannot be read.
JobSource loadJobSource(const std::filesystem::path& file, std::vector<std::string> overrides = {});

}  // namespace weft

#pragma once
#include <QTemporaryDir>
#include <filesystem>
#include <string>
#include <vector>

#include "profiler/session/job_source.h"

namespace weft {

/// Each source's weight as TOML: "0", "2" or "[[0, 1], [3, 0]]".
struct TinyMix {
  std::string pictures = "1", speech = "1", text = "1";
};

/// Writes job.toml and its generated data into `folder`, the same each time, and returns the job file.
/// The sources are `pictures` (PNG of many sizes), `speech` (WAV) and `text`. The LLM has 8 layers, 8 heads,
/// 4 kv heads and hidden 32; the encoders `vision` and `audio` have 2 layers and 4 heads. It trains 5 steps
/// of 8 sequences of 64 tokens on one CPU rank, and is small enough for 16 ranks on 2 cores.
std::filesystem::path writeTinyJob(const std::filesystem::path& folder, const TinyMix& mix = {});

/// A tiny job in a temporary folder, which also has room for a test's other files.
class TinyJob {
public:
  explicit TinyJob(const TinyMix& mix = {});

  std::string file() const { return path("job.toml"); }
  /// A path in the folder.
  std::string path(const std::string& name) const;
  JobSource source(std::vector<std::string> overrides = {}) const;

private:
  QTemporaryDir folder_;
};

void writeFile(const std::filesystem::path& file, std::string_view content);
std::string readFile(const std::filesystem::path& file);

}  // namespace weft

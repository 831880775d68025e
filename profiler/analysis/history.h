#pragma once
#include <filesystem>

#include "profiler/analysis/comparison.h"

namespace weft {

/// One run of a job, and how it did against the run before it.
struct HistoryEntry {
  std::filesystem::path file;
  RunInfo info;
  int trial = 0;                   ///< Its trial's number; 0 for the job's own runs.
  std::optional<StepRange> steps;  ///< Empty until one has finished.
  // Without warm-up:
  double stepNs = 0, tokensPerS = 0;
  std::optional<double> idleFraction;
  /// The first run of its trial, else the run that it continues, else the job's previous run. May be empty.
  std::filesystem::path baseline;
  std::vector<SettingChange> changes;
  /// What the changes gained; empty if there are none.
  std::optional<Verdict> verdict;
  double speedup = 1, noise = 0;
  std::vector<std::string> caveats;
};

struct History {
  std::vector<HistoryEntry> runs;       ///< Oldest first.
  std::vector<std::string> unreadable;  ///< Why, for each run file that may or may not be the job's.
};

/// Finds a job's runs in a folder. It reads again only what has changed since its last call.
class HistoryReader {
public:
  /// `jobFiles` are the names that the job has had. A missing folder has no runs.
  History read(const std::filesystem::path& folder, const std::vector<std::filesystem::path>& jobFiles);

private:
  struct Known {
    std::filesystem::file_time_type written;
    HistoryEntry entry;
    bool measured = false, compared = false;
  };

  Known& look(const std::filesystem::path& file);

  std::map<std::filesystem::path, Known> known_;
};

}  // namespace weft

#include "profiler/analysis/history.h"

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "profiler/analysis/complete_steps.h"
#include "profiler/analysis/statistics.h"

namespace weft {
namespace {
namespace fs = std::filesystem;

constexpr std::string_view kTrialMark = "-trial";

/// "NAME-trial2" for "NAME-trial2-1.weft", as JobController names a trial's runs; otherwise empty.
std::string trialNameOf(const fs::path& file) {
  std::string stem = file.stem().string();
  const std::size_t mark = stem.rfind(kTrialMark);
  if (mark == std::string::npos) return {};
  const std::string numbers = stem.substr(mark + kTrialMark.size());
  if (numbers.find_first_not_of("0123456789-") != std::string::npos ||
      std::ranges::count(numbers, '-') != 1 || numbers.starts_with('-'))
    return {};
  stem.resize(stem.rfind('-'));
  return stem;
}

bool sameFile(const fs::path& one, const fs::path& other) {
  std::error_code absent;
  return one.lexically_normal() == other.lexically_normal() || equivalent(one, other, absent);
}

void measure(HistoryEntry& entry) {
  if (const std::string trial = trialNameOf(entry.file); !trial.empty())
    entry.trial = static_cast<int>(
        std::strtol(trial.c_str() + trial.rfind(kTrialMark) + kTrialMark.size(), nullptr, 10));
  const RunReader run(entry.file);
  run.snapshot([&] {
    const std::vector<StepRow> steps = run.steps();
    if (steps.empty()) return;
    entry.steps = StepRange{steps.front().step, steps.back().step};
    const std::vector<StepRow> steady = run.steps(steadySteps(steps));
    const Pace pace = paceOf(steady);
    entry.stepNs = pace.medianStepNs;
    entry.tokensPerS = pace.tokensPerS;
    if (const CompleteSteps complete = completeStepsOf(steady, run.losses()); !complete.steps.empty())
      entry.idleFraction = breakdownOver(run, complete.ranges).idleFraction();
  });
}

const HistoryEntry* baselineOf(const HistoryEntry& entry, const std::vector<HistoryEntry>& earlier) {
  if (entry.trial > 0) {
    const std::string trial = trialNameOf(entry.file);
    for (const HistoryEntry& other : earlier)
      if (other.steps && trialNameOf(other.file) == trial) return &other;
  }
  // By name, so that the folder may have moved.
  for (const HistoryEntry& other : earlier)
    if (other.file.filename() == fs::path(entry.info.parent).filename()) return &other;
  const auto previous = std::find_if(earlier.rbegin(), earlier.rend(), [](const HistoryEntry& other) {
    return other.steps && other.trial == 0;
  });
  return previous == earlier.rend() ? nullptr : &*previous;
}

void compare(HistoryEntry& entry, const HistoryEntry* baseline) {
  entry.baseline = baseline != nullptr ? baseline->file : fs::path();
  entry.changes.clear();
  entry.caveats.clear();
  entry.verdict.reset();
  if (baseline == nullptr || baseline->info.settings == entry.info.settings) return;
  Comparison comparison = compareRuns(RunReader(baseline->file), RunReader(entry.file));
  entry.changes = std::move(comparison.changes);
  std::erase_if(entry.changes, [](const SettingChange& change) { return change.key == "checkpoint.dir"; });
  if (entry.changes.empty() || !entry.steps) return;
  entry.verdict = comparison.verdict;
  entry.speedup = comparison.speedup;
  entry.noise = comparison.noise;
  entry.caveats = std::move(comparison.warnings);
}

}  // namespace

HistoryReader::Known& HistoryReader::look(const fs::path& file) {
  const fs::file_time_type written = last_write_time(file);
  const auto found = known_.find(file);
  if (found != known_.end() && found->second.written == written &&
      found->second.entry.info.state != RunState::Running)
    return found->second;
  Known fresh{written, {.file = file, .info = RunReader(file).info()}};
  return known_.insert_or_assign(file, std::move(fresh)).first->second;
}

History HistoryReader::read(const fs::path& folder, const std::vector<fs::path>& jobFiles) {
  History history;
  const auto attempt = [&](const auto& work) {
    try {
      work();
    } catch (const std::exception& error) {
      history.unreadable.emplace_back(error.what());
    }
  };
  std::vector<Known*> runs;
  std::error_code absent;
  for (const fs::directory_entry& file : fs::directory_iterator(folder, absent)) {
    if (file.path().extension() != ".weft") continue;
    attempt([&] {
      Known& run = look(file.path());
      const auto isIt = [&](const fs::path& job) { return sameFile(absolute(job), run.entry.info.jobPath); };
      if (std::ranges::none_of(jobFiles, isIt)) return;
      if (!run.measured) measure(run.entry);
      run.measured = true;
      runs.push_back(&run);
    });
  }
  std::ranges::sort(runs, {},
                    [](const Known* run) { return std::tie(run->entry.info.createdNs, run->entry.file); });
  for (Known* run : runs) {
    const HistoryEntry* baseline = baselineOf(run->entry, history.runs);
    if (!run->compared || run->entry.baseline != (baseline != nullptr ? baseline->file : fs::path()))
      attempt([&] {
        compare(run->entry, baseline);
        run->compared = baseline == nullptr || baseline->info.state != RunState::Running;
      });
    history.runs.push_back(run->entry);
  }
  return history;
}

}  // namespace weft

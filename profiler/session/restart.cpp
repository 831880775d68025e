#include "profiler/session/restart.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <tuple>

#include "engine/job/job_file.h"
#include "engine/job/layout_faults.h"
#include "engine/plan/memory_advice.h"
#include "engine/plan/range.h"

namespace weft {
namespace {

/// Largest first.
std::vector<int> divisorsOf(int number, int atMost) {
  std::vector<int> divisors;
  for (int divisor = std::min(number, atMost); divisor >= 1; --divisor)
    if (number % divisor == 0) divisors.push_back(divisor);
  return divisors;
}

/// The layout with other degrees, and what depends on them made to fit.
Layout withDegrees(Layout layout, int dp, int tp, int pp, int cp, int encoderRanks) {
  if (pp != layout.pp) {
    layout.stageLayers.clear();
    layout.zero = {std::ranges::max(layout.zero)};
    layout.recompute = {std::ranges::max(layout.recompute)};
  }
  std::tie(layout.dp, layout.tp, layout.pp, layout.cp) = std::tuple(dp, tp, pp, cp);
  if (encoderRanks > 0) layout.encoder.ranks = encoderRanks;
  layout.ep = std::gcd(layout.ep, dp * cp);
  layout.encoder.sp = std::gcd(layout.encoder.sp, layout.encoderRanks());
  return layout;
}

}  // namespace

bool shouldRestart(const FaultConfig& faults, std::span<const FailedAttempt> failures) {
  if (failures.empty() || std::ssize(failures) > faults.restarts) return false;
  const FailedAttempt& last = failures.back();
  if (last.stopWanted) return false;
  if (!last.blame.exit) return true;
  if (endedWith(*last.blame.exit, WorkerStatus::BadInput)) return false;
  if (!endedWith(*last.blame.exit, WorkerStatus::Failed)) return true;
  if (last.error.find(kOutOfMemoryWords) != std::string::npos) return false;
  return std::ranges::none_of(failures.first(failures.size() - 1), [&](const FailedAttempt& earlier) {
    return earlier.nextStep == last.nextStep && earlier.error == last.error;
  });
}

std::optional<std::vector<std::string>> changesToFit(const Job& job, int ranks) {
  const Layout& now = job.layout;
  if (now.ranks() <= ranks) return std::vector<std::string>{};
  const int ownEncoders = now.ranks() - now.llmRanks();
  const auto merit = [](const Layout& layout) {
    return std::tuple(layout.tp * layout.pp * layout.cp, layout.llmRanks(), layout.tp, layout.ranks());
  };
  std::optional<Layout> best;
  const std::vector<int> replicas = divisorsOf(job.train.globalBatch, now.dp);
  for (const int tp : divisorsOf(now.tp, now.tp))
    for (const int cp : divisorsOf(now.cp, now.cp))
      for (int pp = now.pp; pp >= 1; --pp)
        for (const int dp : replicas) {
          // Encoders with ranks of their own shrink in proportion.
          const int llm = dp * tp * pp * cp,
                    encoders =
                        std::min<int>(ceilDiv(std::int64_t{ownEncoders} * llm, now.llmRanks()), ranks - llm);
          if (llm > ranks || (ownEncoders > 0 && encoders < 1)) continue;
          Layout layout = withDegrees(now, dp, tp, pp, cp, encoders);
          fitMicroBatch(job, layout);
          if (layout.ranks() >= job.faults.minRanks && (!best || merit(layout) > merit(*best)) &&
              layoutFaults(job, layout).empty())
            best = std::move(layout);
        }
  if (!best) return std::nullopt;
  Job smaller = job;
  smaller.layout = *best;
  return changesBetween(job, smaller);
}

SessionStatus::EarlierRun asEarlierRun(const SessionStatus& failed) {
  return {failed.runFile, failed.firstStep,      failed.nextStep, failed.error,
          failed.ranks,   failed.restartChanges, failed.warnings};
}

SessionStatus statusOfRun(const SessionStatus& latest, std::size_t index) {
  if (index >= latest.earlierRuns.size()) return latest;
  const SessionStatus::EarlierRun& run = latest.earlierRuns[index];
  return {.state = SessionState::Failed,
          .activity = "Failed",
          .hasRunFile = true,
          .ranks = run.ranks,
          .firstStep = run.firstStep,
          .nextStep = run.nextStep,
          .totalSteps = latest.totalSteps,
          .warnings = run.warnings,
          .error = run.error,
          .runFile = run.file,
          .restartChanges = run.restartChanges};
}

std::filesystem::path restartRunFile(const std::filesystem::path& first, int restart) {
  for (int number = restart;; ++number) {
    std::filesystem::path file = first;
    file.replace_filename(
        fmt::format("{}-restart{}{}", first.stem().string(), number, first.extension().string()));
    if (std::error_code absent; !std::filesystem::exists(std::filesystem::symlink_status(file, absent)))
      return file;
  }
}

}  // namespace weft

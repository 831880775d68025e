#include "profiler/session/launch/cluster_run.h"

#include <fmt/core.h>

#include "profiler/session/restart.h"
#include "profiler/session/step_progress.h"
#include "storage/run/run_reader.h"

namespace weft {
namespace {
using namespace std::chrono_literals;

constexpr auto kRepeatInterval = 5s, kPatienceWithKill = 60s;

/// The overrides that a restart's run has and the first one lacks.
std::vector<std::string> addedOverrides(const std::filesystem::path& first,
                                        const std::filesystem::path& restart) {
  std::vector<std::string> added = RunReader(restart).info().overrides;
  added.erase(added.begin(),
              added.begin() + std::min(std::ssize(added), std::ssize(RunReader(first).info().overrides)));
  return added;
}

}  // namespace

ClusterRun::ClusterRun(SubmittedJob job, const SessionOptions& options)
    : job_(std::move(job)),
      options_{.runFile = options.runFile,
               .overwrite = options.overwrite,
               .parentRun = options.parentRun,
               .agent = {.program = job_.program}},
      trialSteps_(options.trialSteps) {
  attach(job_.target);
  tend();
}

void ClusterRun::attach(const AttachTarget& target) {
  options_.target = target;
  session_ = std::make_unique<AttachSession>(options_);
  stopAgainAt_ = killAgainAt_ = {};
}

void ClusterRun::tend() {
  AttachStatus latest = session_->status();
  SessionStatus& job = latest.job;
  if (!earlier_.empty() && !changes_) {
    if (!job.hasRunFile && !job.ended()) return;  // A restart is news once its run can be opened.
    changes_ =
        job.hasRunFile ? addedOverrides(earlier_.front().file, options_.runFile) : std::vector<std::string>();
  }
  job.clusterJob = toString(options_.target);
  job.runFile = options_.runFile;
  job.earlierRuns = earlier_;
  job.restartChanges = changes_.value_or(std::vector<std::string>());
  if (earlier_.empty()) job.warnings.insert(job.warnings.begin(), job_.warnings.begin(), job_.warnings.end());
  if (job.state == SessionState::Finished && trialSteps_ > 0) job.activity = triedText(trialSteps_);
  if (job.state == SessionState::Failed && latest.successor) return followRestart(latest);
  if (!job.ended() && giveUpAt_ && Clock::now() > *giveUpAt_) {
    job.state = SessionState::Failed;
    job.error = fmt::format("The job has not answered the request to kill it, and may still run at {}.",
                            job.clusterJob);
  } else if (job.ended() && !job.hasRunFile && !job.error.empty()) {
    job.state = SessionState::Failed;
    job.error += fmt::format("\nThe job was started, and may still run at {}.", job.clusterJob);
  }
  status_ = std::move(job);
}

void ClusterRun::followRestart(const AttachStatus& failed) {
  earlier_.push_back(asEarlierRun(failed.job));
  changes_.reset();
  options_.parentRun = options_.runFile;
  options_.runFile = restartRunFile(earlier_.front().file, static_cast<int>(earlier_.size()));
  options_.overwrite = false;
  attach(*failed.successor);
}

bool ClusterRun::isDue(Clock::time_point& next) {
  if (!status_.hasRunFile || Clock::now() < next) return false;
  next = Clock::now() + kRepeatInterval;
  return true;
}

void ClusterRun::requestStop() {
  if (isDue(stopAgainAt_)) session_->requestStop();
}

void ClusterRun::migrate(const std::vector<std::string>& changes) { session_->migrate(changes); }

void ClusterRun::kill() {
  if (!giveUpAt_) giveUpAt_ = Clock::now() + kPatienceWithKill;
  if (isDue(killAgainAt_)) session_->kill();
}

}  // namespace weft

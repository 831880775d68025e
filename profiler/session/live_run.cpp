#include "profiler/session/live_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "engine/plan/memory_advice.h"
#include "profiler/analysis/counted.h"
#include "profiler/analysis/job_settings.h"
#include "profiler/capture/capture_settings.h"
#include "profiler/capture/spool_records.h"
#include "storage/run/run_repair.h"

namespace weft {
namespace {
namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto kCollectionInterval = 200ms;
/// A victim can end before the rank that failed; this is how long to wait for that one.
constexpr auto kWaitForCulprit = 3s;
constexpr std::size_t kFixesForAGuess = 2;
/// Device records may come faster than they are stored, and the workers must still be looked after.
constexpr int kCapturePasses = 4;

std::optional<CheckpointInfo> latestCheckpointOf(const Job& job) {
  return job.checkpoint.dir.empty() ? std::nullopt : latestCheckpointIn(job.checkpoint.dir);
}

RunDescription describeRun(const JobSource& source, const SessionOptions& options) {
  // The user's job: a private checkpoint folder is no setting, and must not show as a change between runs.
  const Job job = source.resolve();
  RunDescription run;
  run.ranks = job.layout.ranks();
  run.label = options.label.empty() ? describeLayout(job.layout) : options.label;
  if (!options.parentRun.empty()) run.parent = fs::absolute(options.parentRun);
  if (!source.file.empty()) run.jobPath = fs::absolute(source.file);
  run.jobText = source.text;
  run.overrides = source.overrides;
  run.settings = jobSettings(job);
  return run;
}

JobDescription describeForViewers(const JobSource& source, const CheckedJob& checked,
                                  const SessionOptions& options) {
  JobDescription description = describeJob(source, checked.job, checked.firstStep());
  description.run = describeRun(source, options);
  description.relaunch = {"weft", "train", "--launcher", "ssh", "--detach"};
  if (!options.workers.program.empty()) description.relaunch.push_back("--worker=" + checked.worker.string());
  // A private folder goes with the window that made it.
  if (!options.spareCheckpointDir.empty() && checked.job.checkpoint.dir == options.spareCheckpointDir)
    description.checkpointDir.clear();
  if (checked.resume) description.resumedFrom = checked.resume->folder;
  return description;
}

}  // namespace

LiveRun::LiveRun(const JobSource& source, const CheckedJob& checked, const SessionOptions& options)
    : job_(checked.job),
      checkpointBefore_(latestCheckpointOf(job_)),
      writer_(makeRoomForRunFile(options.runFile, options.overwrite), describeRun(source, options)),
      collector_(folder_.path() / "spools", writer_),
      captured_(folder_.path() / "spools" / capture::kFolderName, writer_, CaptureRole::Detail),
      follower_(folder_.path() / "spools", job_.layout.ranks()),
      stalls_(job_),
      trialSteps_(options.trialSteps) {
  status_.state = SessionState::Running;
  status_.hasRunFile = true;
  status_.runFile = options.runFile;
  status_.ranks = checked.job.layout.ranks();
  status_.firstStep = status_.nextStep = status_.checkpointStep = checked.firstStep();
  status_.totalSteps = checked.job.train.steps;
  status_.activity = "Starting " + counted(status_.ranks, "worker");
  status_.warnings = checked.warnings;
  try {
    for (const std::string& warning : checked.warnings) collector_.log(-1, LogLevel::Warning, warning);
    writer_.setMetadata("resolved_job", toToml(checked.job));
    writer_.setMetadata(capture::kFolderKey, (folder_.path() / "spools" / capture::kFolderName).string());
    if (checked.resume) {
      status_.checkpoint = checked.resume->folder;
      writer_.setMetadata("resumed_from", status_.checkpoint.string());
    }
    writer_.setMetadata(kSpoolsKey, (folder_.path() / "spools").string());
    writer_.setMetadata(kJobFolderKey, folder_.path().string());
    shared_.emplace(folder_.path(), folder_.path() / "spools", describeForViewers(source, checked, options));
    writer_.commit();
    folder_.keepIfKilled(options.runFile);
    workers_ = options.workers.launcher->launch(prepareWorkers(checked, options));
  } catch (const std::exception& error) {
    finish(SessionState::Failed, error.what());
  }
}

std::vector<WorkerCommand> LiveRun::prepareWorkers(const CheckedJob& checked, const SessionOptions& options) {
  WorkerArguments arguments{.job = folder_.path() / "job.toml",
                            .rendezvous = folder_.path() / "rendezvous",
                            .spools = folder_.path() / "spools",
                            .resume = status_.checkpoint};
  if (!options.firstGradients.empty()) arguments.firstGradients = fs::absolute(options.firstGradients);
  if (!(std::ofstream(arguments.job) << toToml(checked.job) << std::flush))
    throw std::runtime_error(fmt::format("Cannot write {}. Free some space, or set TMPDIR to another disk.",
                                         arguments.job.string()));
  std::vector<WorkerCommand> commands;
  for (; arguments.rank < status_.ranks; ++arguments.rank) {
    commands.push_back({checked.worker, toWords(arguments), outputFile(arguments.spools, arguments.rank)});
    outputs_.emplace_back(commands.back().output);
  }
  return commands;
}

void LiveRun::tend() {
  const bool over = isOver();
  const fs::path spools = folder_.path() / "spools";
  if (isRequested(spools, JobRequest::Stop)) requestStop();
  if (isRequested(spools, JobRequest::Kill)) {
    kill();
  } else if (over) {
    conclude();
  } else if (Clock::now() >= nextCollection_) {
    collect();
    watchForStall();
    nextCollection_ = Clock::now() + kCollectionInterval;
  }
}

void LiveRun::requestStop() {
  if (status_.state != SessionState::Running) return;
  status_.state = SessionState::Stopping;
  status_.activity = "Stopping at the next step";
  workers_->requestStop();
}

void LiveRun::migrate(const std::vector<std::string>& changes) {
  try {
    requestMigration(folder_.path() / "spools", changes);
  } catch (const std::runtime_error& error) {
    status_.warnings.push_back(std::string("The layers stay where they are. ") + error.what());
  }
}

void LiveRun::kill() {
  workers_.reset();
  collect();
  findUnreportedCheckpoint();
  status_.killed = true;
  finish(SessionState::Stopped,
         fmt::format("Killed after {} of {} steps", status_.nextStep, status_.totalSteps));
}

void LiveRun::collect() {
  SpoolFollower::Progress progress = follower_.poll();
  for (int rank = 0; rank < std::ssize(outputs_); ++rank)
    for (const std::string& line : outputs_[rank].takeLines(!workers_))
      record([&] { collector_.log(rank, LogLevel::Info, line); });
  const bool recorded = record([this] {
    for (int pass = 0; pass < kCapturePasses && captured_.poll();) ++pass;
    take(collector_.poll());
  });
  if (recorded) return;
  std::erase_if(progress.steps, [this](const StepRow& step) { return step.step < status_.nextStep; });
  take({std::move(progress.steps), std::move(progress.logs), std::move(progress.checkpoints)});
}

/// After one failed write the run file is left alone, and training goes on. Returns whether `write`
/// succeeded.
bool LiveRun::record(const std::function<void()>& write) {
  if (!recording_) return false;
  try {
    write();
  } catch (const std::exception& error) {
    recording_ = false;
    folder_.keep();
    status_.warnings.push_back(fmt::format(
        "Recording has stopped, and training goes on. {} Once the job has ended and there is room, "
        "`weft recover` completes the run file.",
        error.what()));
  }
  return recording_;
}

void LiveRun::take(const Collector::News& news) {
  for (std::string& warning : captured_.takeWarnings()) addWarning(status_, std::move(warning));
  progress_.take(news, status_);
}

std::vector<RankPosition> LiveRun::positions() const {
  std::vector<RankPosition> positions = follower_.positions();
  for (const WorkerExit& exit : exits_) positions.at(exit.rank).liveness = RankLiveness::Ended;
  return positions;
}

void LiveRun::watchForStall() {
  if (giveUpAt_ || !stalls_.look(positions(), status_.stepSeconds)) return;
  const Stall stall = stalls_.stall().value_or(Stall{});
  status_.stall = stall.text;
  status_.stalledRank = stall.rank;
  record([this] {
    stalls_.record(writer_);
    writer_.commit();
  });
}

bool LiveRun::isOver() {
  for (const WorkerExit& exit : workers_->takeExits()) {
    exits_.push_back(exit);
    if (isSurelyCulprit(exit))
      giveUpAt_ = Clock::now();
    else if (!endedWell(exit) && !giveUpAt_)
      giveUpAt_ = Clock::now() + kWaitForCulprit;
  }
  return std::ssize(exits_) == status_.ranks || stalls_.isHopeless() ||
         (giveUpAt_ && Clock::now() >= *giveUpAt_);
}

void LiveRun::conclude() {
  collect();
  const Stall standstill =
      diagnoseStall(positions(), job_.layout);  // While a stopped rank can be seen to be.
  workers_.reset();
  collect();
  findUnreportedCheckpoint();
  const auto anyEndedWith = [this](WorkerStatus status) {
    return std::ranges::any_of(exits_, [=](const WorkerExit& exit) { return endedWith(exit, status); });
  };
  const std::string fault = judge(standstill);
  const bool stopped = anyEndedWith(WorkerStatus::Stopped);
  if (failure_) failure_->stopWanted = stopped || status_.state == SessionState::Stopping;
  // Without the ranks' records, their exits still say that they did all steps.
  if (fault.empty() && !stopped && std::ranges::any_of(follower_.positions(), &RankPosition::recordsLost))
    status_.nextStep = status_.totalSteps;
  status_.nextStep = std::max(status_.nextStep, status_.checkpointStep);
  const std::string steps = fmt::format("{} of {} steps", status_.nextStep, status_.totalSteps);
  const std::string finished = trialSteps_ > 0 ? triedText(trialSteps_) : "Finished " + steps;
  if (!fault.empty() && status_.checkpointStep == status_.totalSteps) {
    status_.warnings.push_back("After the last checkpoint was saved, " + fault);
    record([this] { collector_.log(-1, LogLevel::Warning, status_.warnings.back()); });
    failure_.reset();
    finish(SessionState::Finished, finished);
  } else if (!fault.empty()) {
    finish(anyEndedWith(WorkerStatus::BadInput) ? SessionState::Refused : SessionState::Failed, fault);
  } else if (stopped) {
    finish(SessionState::Stopped, "Stopped after " + steps);
  } else if (status_.nextStep < status_.totalSteps) {
    finish(SessionState::Failed, "The workers ended without an error, but recorded only " + steps + ".");
  } else {
    finish(SessionState::Finished, finished);
  }
}

/// A rank may die between publishing a checkpoint and saying so, or have no room to say it.
void LiveRun::findUnreportedCheckpoint() {
  const std::optional<CheckpointInfo> latest = latestCheckpointOf(job_);
  if (!latest || latest->nextStep <= status_.checkpointStep ||
      (checkpointBefore_ && checkpointBefore_->folder == latest->folder))
    return;
  status_.checkpoint = latest->folder;
  status_.checkpointStep = latest->nextStep;
  record([&] { writer_.addCheckpoint({latest->nextStep, wallClockNs(), latest->folder.string()}); });
}

/// Says what brought the job down, and notes it as the failure; empty if nothing did.
std::string LiveRun::judge(const Stall& standstill) {
  std::optional<Blame> blame = findCulprit(exits_, status_.ranks);
  const bool hung = blame ? !blame->exit : stalls_.isHopeless();
  if (!blame && !hung) return {};
  if (hung && standstill.rank) blame = Blame{*standstill.rank, std::nullopt};
  failure_ = {blame.value_or(Blame{}), blame ? follower_.lastError(blame->rank) : "", status_.nextStep};
  if (!blame) return standstill.text;
  return explain(*blame) + (hung && standstill.rank ? "\n" + standstill.text : "");
}

std::string LiveRun::explain(const Blame& blame) {
  status_.failedRank = blame.rank;
  const std::string& error = follower_.lastError(blame.rank);
  if (error.starts_with(fmt::format("Rank {} {}", blame.rank, kOutOfMemoryWords))) return error;
  std::string text = fmt::format("rank {} {}", blame.rank, describeFate(blame));
  const RankPosition& position = follower_.positions().at(blame.rank);
  const bool inSpan = !position.open.empty() && !position.recordsLost;
  // A GPU's rank learns of a bad step while it is in the next.
  if (inSpan && !error.starts_with(kBadStepWords)) text += " in " + describe(position.open.back());
  const bool signalled = !blame.exit || blame.exit->signal != 0;
  text += error.empty() ? "." : ": " + error;
  if (blame.exit && blame.exit->signal == SIGKILL) {
    text += " If nobody killed it, the machine may have run out of memory.";
    std::vector<MemoryFix> fixes = memoryFixes(job_, inSpan ? position.open.front().name : "");
    std::erase_if(fixes, [this](const MemoryFix& fix) { return fix.ranks > status_.ranks; });
    if (fixes.size() > kFixesForAGuess) fixes.resize(kFixesForAGuess);
    if (!fixes.empty()) text += " Then this would help:" + describeFixes(fixes);
  }
  if (const auto& lines = outputs_.at(blame.rank).lastLines(); !lines.empty() && (error.empty() || signalled))
    text += fmt::format("\nIts last output:\n  {}", fmt::join(lines, "\n  "));
  return text;
}

void LiveRun::finish(SessionState state, const std::string& message) {
  const bool failed = state == SessionState::Failed || state == SessionState::Refused;
  status_.state = state;
  status_.activity = failed ? "Failed" : message;
  if (failed) status_.error = message;
  status_.stall.clear();
  status_.stalledRank.reset();
  const RunState ending = state == SessionState::Finished ? RunState::Finished : RunState::Stopped;
  if (shared_) shared_->end({failed ? RunState::Failed : ending, message, status_.failedRank});
  record([&] {
    collector_.log(-1, failed ? LogLevel::Error : LogLevel::Info, message);
    captured_.finish();
    writer_.setMetadata(kSpoolsKey, "");
    take(collector_.finish(failed ? RunState::Failed : ending,
                           state == SessionState::Finished ? "" : message));
  });
}

}  // namespace weft

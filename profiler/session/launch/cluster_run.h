#pragma once
#include <chrono>

#include "profiler/session/attach/attach_session.h"
#include "profiler/session/launch/submission.h"

namespace weft {

/// Follows a submitted job into a run file, and each of its restarts into another. Destroying it leaves the
/// job running.
class ClusterRun {
public:
  ClusterRun(SubmittedJob job, const SessionOptions& options);

  /// Call it many times a second until the status has ended.
  void tend();
  /// Call these at each turn once they are wanted, as ranks that have not started yet would miss one request.
  void requestStop();
  void kill();
  void migrate(const std::vector<std::string>& changes);
  const SessionStatus& status() const { return status_; }

private:
  using Clock = std::chrono::steady_clock;

  void attach(const AttachTarget& target);
  void followRestart(const AttachStatus& failed);
  bool isDue(Clock::time_point& next);

  SubmittedJob job_;
  AttachOptions options_;
  int trialSteps_;
  std::unique_ptr<AttachSession> session_;
  SessionStatus status_;
  std::vector<SessionStatus::EarlierRun> earlier_;
  std::optional<std::vector<std::string>> changes_;
  Clock::time_point stopAgainAt_, killAgainAt_;
  std::optional<Clock::time_point> giveUpAt_;
};

}  // namespace weft

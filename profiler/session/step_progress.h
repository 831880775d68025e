#pragma once
#include <deque>

#include "profiler/analysis/collector.h"
#include "profiler/session/session.h"

namespace weft {

/// Keeps the first few, each once.
void addWarning(SessionStatus& status, std::string warning);

/// "3 of 20 steps done".
std::string stepsDoneText(const SessionStatus& status);

/// "Tried 3 steps": how a trial ends, since it does not finish the job.
std::string triedText(int steps);

/// Keeps a status up to date with what a job reports.
class StepProgress {
public:
  void take(const Collector::News& news, SessionStatus& status);

private:
  std::deque<StepRow> recentSteps_;
};

}  // namespace weft

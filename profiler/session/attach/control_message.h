#pragma once
#include "profiler/session/attach/job_member.h"
#include "profiler/session/attach/messages.h"

// How a JobRequest travels to an agent, which may be of another release.
namespace weft {

inline wire::Control controlFor(JobRequest request) {
  // An agent that knows no Relaunch must still stop, and it ignores the changes of a Stop.
  if (request == JobRequest::Relaunch) return {static_cast<int>(JobRequest::Stop), {}, {"relaunch"}};
  return {static_cast<int>(request)};
}

inline JobRequest requestIn(const wire::Control& control) {
  const auto request = static_cast<JobRequest>(control.request);
  return request == JobRequest::Stop && !control.changes.empty() ? JobRequest::Relaunch : request;
}

}  // namespace weft

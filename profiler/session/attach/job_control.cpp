#include "profiler/session/attach/job_control.h"

#include <fmt/core.h>

#include "profiler/session/attach/control_message.h"

namespace weft {
namespace {
using Kind = AttachRequest::Kind;

/// After this, Slurm is asked to kill what the nodes' agents did not.
constexpr std::chrono::seconds kPatienceWithNodes{5};

wire::Control controlOf(const AttachRequest& request) {
  if (request.kind == Kind::Capture) return {.window = fmt::format("+{}", request.steps)};
  if (request.kind == Kind::Migrate) return {static_cast<int>(JobRequest::Migrate), {}, request.overrides};
  if (request.kind == Kind::Checkpoint) return controlFor(JobRequest::Checkpoint);
  if (request.kind == Kind::Relaunch) return controlFor(JobRequest::Relaunch);
  return controlFor(request.kind == Kind::Kill ? JobRequest::Kill : JobRequest::Stop);
}

}  // namespace

AttachTarget targetNamedBy(const SshHost& host, const std::string& text) {
  AttachTarget target = parseAttachTarget(text);
  if (target.host.isLocal()) target.host = host;
  return target;
}

std::string JobControl::objectionTo(const AttachRequest& request) const {
  if (!status_.owner) return "Only the job's owner can control it.";
  if (around_.ended) return "The job has ended.";
  if (request.kind == Kind::Capture) return {};
  if (status_.kind != JobKind::Training) return "Weft only records this program, and does not control it.";
  if (request.kind != Kind::Checkpoint && request.kind != Kind::Relaunch) return {};
  if (!status_.queue.empty()) return "The job has not started yet.";
  if (!status_.canCheckpoint) return "The job has no checkpoint.dir, so it cannot save where it stands.";
  return request.kind == Kind::Relaunch && !status_.canRelaunch
             ? "This job was started in a way that Weft cannot repeat."
             : "";
}

void JobControl::ask(AttachRequest request) {
  if (std::string objection = objectionTo(request); !objection.empty())
    return setReply(status_, std::move(objection), true);
  const bool launching = !tasks_.empty() && tasks_.front().stage == Stage::Launching;
  if ((request.kind == Kind::Kill || request.kind == Kind::Stop) && !launching)
    std::erase_if(tasks_, [&](const Task& task) {
      return task.request.kind == Kind::Relaunch || request.kind == Kind::Kill;
    });
  const Stage first = request.kind == Kind::Relaunch ? Stage::Checking : Stage::Telling;
  tasks_.push_back({std::move(request), first});
}

void JobControl::end(std::string reply, bool isError) {
  setReply(status_, std::move(reply), isError);
  tasks_.pop_front();
}

void JobControl::tend(const std::vector<RemoteNode*>& nodes) {
  if (tasks_.empty()) return;
  Task& task = tasks_.front();
  const JobConnection& root = around_.connection;
  if (task.stage == Stage::Telling) {
    const bool killing = task.request.kind == Kind::Kill, ending = killing || task.request.kind == Kind::Stop;
    const bool overdue = killing && AgentLink::Clock::now() - task.began > kPatienceWithNodes;
    if (around_.job.slurmJob.empty() || !ending || (status_.queue.empty() && !overdue))
      return tell(task, nodes);
    task.stage = Stage::Cancelling;
  }
  if (task.stage == Stage::AwaitingEnd || root.link() == nullptr ||
      std::exchange(task.generation, root.generation()) == root.generation())
    return;
  const std::string& folder = root.state().folder;
  if (task.stage == Stage::Cancelling)
    root.link()->send(0, wire::Cancel{folder});
  else
    root.link()->send(
        0, wire::Relaunch{folder, task.stage == Stage::Launching ? status_.job.checkpoint.string() : "",
                          task.request.overrides});
}

void JobControl::tell(Task& task, const std::vector<RemoteNode*>& nodes) {
  bool waiting = task.told.empty();
  for (RemoteNode* node : nodes) {
    if (task.told.contains(node->name())) continue;
    waiting = waiting || node->problem().empty() || (node->hasRankZero() && task.request.kind != Kind::Kill);
    if (node->isConnected() && std::exchange(task.sent[node->name()], node->channel()) != node->channel())
      node->control(controlOf(task.request));
  }
  if (!waiting) noteTold(task);
}

void JobControl::noteTold(Task& task) {
  const Kind kind = task.request.kind;
  if (kind == Kind::Capture) return end(fmt::format("Capturing the next {} steps.", task.request.steps));
  if (kind == Kind::Checkpoint) return end("The job saves a checkpoint after this step.");
  if (kind == Kind::Migrate) return end("The job changes over after this step.");
  if (!status_.job.ended()) status_.job.state = SessionState::Stopping;
  killed_ = killed_ || kind == Kind::Kill;
  if (kind == Kind::Relaunch)
    task.stage = Stage::AwaitingEnd;
  else if (kind == Kind::Kill)
    end("The job is being killed.");
  else
    end(std::string("The job stops after this step.") +
        (status_.canCheckpoint ? "" : " It has no checkpoint.dir, so its weights are not saved."));
}

void JobControl::take(const wire::Frame& frame, const std::string& node) {
  if (tasks_.empty()) return;
  Task& task = tasks_.front();
  const bool awaited =
      node.empty() ? task.generation != 0 : task.stage == Stage::Telling && task.sent.contains(node);
  if (!awaited) return;
  if (const auto failure = frame.as<wire::Failure>()) return end(failure->message, true);
  const std::optional<wire::Done> done = frame.as<wire::Done>();
  if (!done) return;
  if (!node.empty()) {
    task.told.insert(node);
  } else if (task.stage == Stage::Checking) {
    task.stage = Stage::Telling;
    task.generation = 0;
  } else if (task.stage == Stage::Cancelling && done->asked == wire::Cancel::kType) {
    cancelled_ = true;
    end("The job is cancelled.");
  } else if (task.stage == Stage::Launching) {
    status_.successor = targetNamedBy(around_.connection.target().host, done->text);
    end(fmt::format("Relaunched from step {}.", status_.job.checkpointStep));
  }
}

bool JobControl::conclude(bool stopped) {
  while (!tasks_.empty() && tasks_.front().stage != Stage::Launching) {
    Task& task = tasks_.front();
    const Kind kind = task.request.kind;
    // The job may end before every node has answered.
    const bool told = task.stage == Stage::AwaitingEnd || !task.sent.empty();
    killed_ = killed_ || (kind == Kind::Kill && told);
    if (kind == Kind::Relaunch && told && stopped && !status_.job.checkpoint.empty())
      task.stage = Stage::Launching;
    else
      end(kind == Kind::Relaunch ? "The job has ended, and is not relaunched." : "The job has ended.",
          kind != Kind::Stop && kind != Kind::Kill);
  }
  return tasks_.empty();
}

}  // namespace weft

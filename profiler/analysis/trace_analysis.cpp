#include "profiler/analysis/trace_analysis.h"

#include <fmt/format.h>

#include "profiler/analysis/critical_path.h"
#include "profiler/analysis/replay/activity_replay.h"
#include "profiler/analysis/replay/engine_replay.h"
#include "profiler/analysis/trace/clocks.h"
#include "profiler/analysis/trace/collective_rows.h"
#include "profiler/analysis/trace/device_totals.h"
#include "profiler/analysis/trace/kernel_activity.h"
#include "profiler/analysis/trace/kernel_steps.h"
#include "profiler/analysis/trace/operation_step.h"

namespace weft {
namespace {

/// Bounds the memory of a replay. Further steps are left out of it.
constexpr std::size_t kMostReplayedSpans = 300'000;

std::vector<int> rankIdsOf(const Trace& trace) {
  std::vector<int> ids;
  for (const RankTrace& rank : trace.ranks) ids.push_back(rank.rank);
  return ids;
}

void blame(RunWriter& writer, const Trace& trace, const std::vector<ReplayStep>& replays) {
  std::vector<ReplayRank> ranks;
  for (const RankTrace& rank : trace.ranks) ranks.push_back({rank.rank, rank.stage});
  if (const auto stragglers = blameStragglers(replays, ranks)) writeStragglers(writer, *stragglers);
}

void analyzeOperations(RunWriter& writer, const Trace& trace) {
  const std::vector<OperationStep> steps = operationStepsOf(trace);
  std::vector<StepRow> rows;
  for (const OperationStep& step : steps) {
    writer.addStep(step.step);
    writeAccounts(writer, step.step, accountForStep(step.step, activitiesOf(step, trace)), rankIdsOf(trace));
    rows.push_back(step.step);
  }
  writeCollectives(writer, trace, {}, rows);
  if (trace.ranks.size() > 1) blame(writer, trace, replaysOf(steps, trace));
}

/// All the work as one step, for a trace that marks none.
std::vector<StepRow> wholeTraceAsAStep(RunWriter& writer, const Trace& trace) {
  std::optional<Interval> extent;
  for (const RankTrace& rank : trace.ranks)
    for (const Work& work : rank.work)
      extent = {std::min(extent.value_or(work).startNs, work.startNs),
                std::max(extent.value_or(work).endNs, work.endNs)};
  if (!extent) return {};
  writer.setMetadata("steps", "unmarked");
  writer.addWarning("The trace marks no steps, so all its work counts as step 0.");
  return {foreignStep(0, *extent)};
}

void analyzeKernels(RunWriter& writer, Trace& trace) {
  const std::string worldSize = writer.reader().metadata()["world_size"];
  std::vector<MatchSeries> proposed =
      proposeMatches(trace, std::strtoll(worldSize.c_str(), nullptr, 10) <= std::ssize(trace.ranks));
  if (!alignClocks(writer, trace, proposed)) proposed.clear();
  const std::vector<Match> matches = confirmMatches(std::move(proposed));

  std::vector<StepRow> steps = markedSteps(trace);
  if (steps.empty()) steps = wholeTraceAsAStep(writer, trace);
  writeCollectives(writer, trace, matches, steps);

  // A process with no work, such as a launcher, is not an idle rank.
  std::erase_if(trace.ranks, [](const RankTrace& rank) { return rank.work.empty(); });
  std::vector<KernelActivity> kernels;
  kernels.reserve(trace.ranks.size());
  for (const RankTrace& rank : trace.ranks) kernels.emplace_back(rank, trace.onDevice);
  std::vector<ReplayStep> replays;
  const bool replayable = !matches.empty() && writer.reader().info().lostRecords == 0;
  std::size_t spans = 0;
  for (const StepRow& step : steps) {
    writer.addStep(step);
    for (const StepRow& slice : slicesOf(step, trace)) {
      std::vector<RankActivity> ranks;
      for (KernelActivity& rank : kernels)
        spans += ranks.emplace_back(rank.during({slice.startNs, slice.endNs})).device.size();
      writeAccounts(writer, slice, accountForStep(slice, ranks), rankIdsOf(trace));
      if (replayable && spans <= kMostReplayedSpans)
        replays.push_back(replayOf(ranks, AlikeWork::SameNameAndAction));
    }
  }
  blame(writer, trace, replays);
}

}  // namespace

void analyzeTrace(RunWriter& writer, const TraceRules& rules) {
  const RunReader run = writer.reader();
  const std::vector<std::string> names = run.names();
  const bool fromEngine = !run.steps().empty() || !run.info().jobText.empty();
  if (fromEngine) {
    if (const auto stragglers = replayEngineRun(run)) writeStragglers(writer, *stragglers);
    if (std::ranges::count(names, "kernel") == 0) return;
  }
  writer.setMetadata("communication_rules", fmt::format("{}", fmt::join(rules.communication, "\n")));
  Trace trace = readTrace(run, rules);
  if (trace.ranks.empty()) return;
  if (!fromEngine) {
    if (std::ranges::any_of(trace.ranks, [](const RankTrace& rank) { return !rank.operations.empty(); }))
      analyzeOperations(writer, trace);
    else
      analyzeKernels(writer, trace);
  }
  writeDeviceTotals(writer, trace);
}

}  // namespace weft

#include "tests/synthetic/synthetic_run.h"

#include "profiler/analysis/run_recorder.h"
#include "profiler/analysis/trace_analysis.h"
#include "tests/synthetic/synthetic_step.h"

namespace weft {

SyntheticJob syntheticJobOf(double spans, int ranks, int kernelsPerAction) {
  struct Counter final : Observer {
    void begin(SpanTrack /*track*/, const SpanInfo& /*span*/, std::int64_t /*timeNs*/) override { ++spans; }
    double spans = 0;
  } counter;
  const int pp = ranks % 8 == 0 ? 8 : 1;
  SyntheticJob job{
      .dp = ranks / pp, .pp = pp, .microbatches = 16, .steps = 1, .kernelsPerAction = kernelsPerAction};
  playSyntheticJob(job, std::vector<Observer*>(static_cast<std::size_t>(ranks), &counter));
  job.steps = static_cast<std::int64_t>(spans / counter.spans) + 1;
  return job;
}

RunDescription describeSyntheticJob(const SyntheticJob& job) {
  RunDescription run{.ranks = job.ranks(), .label = job.label, .jobPath = "synthetic.toml"};
  run.settings = {{"model.llm.layers", std::to_string(4 * job.pp)},
                  {"data.prefetch", "2"},
                  {"train.global_batch", std::to_string(job.dp * job.microbatches)},
                  {"layout.dp", std::to_string(job.dp)},
                  {"layout.pp", std::to_string(job.pp)},
                  {"layout.schedule", "1f1b"},
                  {"layout.balance", job.balanced ? "grouped" : "none"},
                  {"layout.encoder.placement", job.multiplexed ? "multiplexed" : "first-stage"}};
  for (const auto& [key, value] : run.settings) {
    const bool isNumber = value.find_first_not_of("0123456789") == std::string::npos;
    run.jobText += key + " = " + (isNumber ? value : '"' + value + '"') + '\n';
  }
  return run;
}

void playSyntheticJob(const SyntheticJob& job, std::span<Observer* const> ranks,
                      const std::function<void(std::int64_t)>& afterStep) {
  for (Observer* rank : ranks) {
    rank->fact("device", "simulated");
    rank->log(LogLevel::Info, "Ready to train.");
  }
  std::int64_t timeNs = job.startNs;
  for (std::int64_t step = job.firstStep; step < job.firstStep + job.steps; ++step) {
    timeNs = playSyntheticStep(job, step, timeNs, ranks);
    if (afterStep) afterStep(step);
  }
}

void writeSyntheticRun(const std::filesystem::path& path, const SyntheticJob& job,
                       const std::function<void(std::int64_t)>& afterStep) {
  RunWriter writer(path, describeSyntheticJob(job), job.live ? WriteMode::Live : WriteMode::Alone);
  RunRecorder recorder(writer);
  std::vector<Observer*> ranks;
  for (int rank = 0; rank < job.ranks(); ++rank) {
    recorder.rank(rank).setHost("node" + std::to_string(rank / 8));
    recorder.rank(rank).reportedAt(job.startNs);
    ranks.push_back(&recorder.rank(rank));
  }
  playSyntheticJob(job, ranks, [&](std::int64_t step) {
    recorder.writeSteps(step);
    writer.commit();
    if (afterStep) afterStep(step);
  });
  analyzeTrace(writer);
  writer.finish(job.state, job.message);
}

}  // namespace weft

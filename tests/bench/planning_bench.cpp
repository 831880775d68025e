// Times one rank's planning of a step for a reordering group of 128 ranks, beside longest-first greedy alone.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "engine/plan/balance.h"
#include "engine/plan/step_plan.h"
#include "tests/engine/plan/random_jobs.h"

namespace weft {
namespace {

constexpr int kSteps = 100;

template <typename Work>
double millisecondsOf(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

void report(const char* name, const Layout& layout, int microbatches, int seqLen) {
  Job job = plannableJob();
  job.layout = layout;
  job.train.globalBatch = layout.dp * microbatches;
  job.train.seqLen = seqLen;
  const JobPlan plan(job);
  const ModelShard shard = shardOf(job, 0);
  std::vector<double> planning, greedy;
  std::size_t samples = 0;
  for (int seed = 0; seed < kSteps; ++seed) {
    Random random(seed);
    const StepSamples step = randomSamples(job, random, 1, 64);
    planning.push_back(millisecondsOf([&] { StepPlan(plan, step).actionsOf(0, shard); }));
    std::vector<Cost> costs;
    for (const auto& lane : step.lanes)
      for (const SampleShape& sample : lane) costs.push_back(llmCost(job.llm, sample.tokens));
    greedy.push_back(millisecondsOf([&] { longestFirst(costs, std::vector<Cost>(layout.ranks())); }));
    samples += costs.size();
  }
  std::ranges::sort(planning);
  std::ranges::sort(greedy);
  fmt::print("| {} | {} | {:.1f} | {:.1f} | {:.0f} |\n", name, samples / kSteps / layout.ranks(),
             planning[kSteps / 2], planning[kSteps * 95 / 100], planning[kSteps / 2] / greedy[kSteps / 2]);
}

}  // namespace
}  // namespace weft

int main() {
  using weft::report;
  fmt::print(
      "| Layout of 128 ranks | Samples a rank | Median, ms | p95, ms | Against greedy alone "
      "|\n|---|---|---|---|---|\n");
  report("dp=128", {.dp = 128}, 1, 2048);
  report("dp=32 pp=4, sp=4", {.dp = 32, .pp = 4, .encoder = {.sp = 4}}, 8, 2048);
  report("dp=2 tp=4 pp=8 cp=2 ring, sp=8",
         {.dp = 2, .tp = 4, .pp = 8, .cp = 2, .cpMode = weft::ContextMode::Ring, .encoder = {.sp = 8}}, 16,
         8192);
}

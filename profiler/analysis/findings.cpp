#include "profiler/analysis/findings.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "engine/job/job_file.h"
#include "engine/job/live_keys.h"
#include "profiler/analysis/complete_steps.h"
#include "profiler/analysis/evidence.h"
#include "profiler/analysis/rank_places.h"
#include "profiler/analysis/statistics.h"
#include "profiler/analysis/units.h"

namespace weft {
namespace {

/// Shares of a step below which nothing is reported. Every pipeline has some bubble, and every job transfers.
constexpr double kNotable = 0.05, kNotableTransfer = 0.15, kNotableHost = 0.15, kNotableBubble = 0.2;
/// How much more than its peers a rank or a stage must take to be blamed.
constexpr double kSlower = 1.2;
/// Some rank is always last, so one is named only if much waiting, and most of it, is for that one.
constexpr double kNotableLateness = 0.1, kMostOfTheWaiting = 0.7;

using Found = std::optional<Finding>;

Found ifNotable(const Evidence& run, double lostNs, double share, Finding finding) {
  finding.lostNs = std::llround(lostNs);
  finding.lostFraction = lostNs / run.time.stepNs;
  return finding.lostFraction >= share ? Found(std::move(finding)) : std::nullopt;
}

Found encoderPlacement(const Evidence& run) {
  const std::string placement = run.setting("layout.encoder.placement");
  if (placement != "first-stage" && placement != "disaggregated") return std::nullopt;
  const double lostNs = run.idle(IdleCause::Encoder);
  std::vector<int> encoding;
  for (int rank = 0; rank < std::ssize(run.time.ranks); ++rank)
    if (run.workNs(rank, true) > 0) encoding.push_back(rank);
  if (encoding.size() == run.time.ranks.size()) return std::nullopt;
  return ifNotable(
      run, lostNs, kNotable,
      {.kind = "encoder_placement",
       .title = "Ranks wait while others run the encoders",
       .evidence = fmt::format("With the {} placement, {} of {} ranks do all the encoder work, and a "
                               "mean rank waits {} a step for it.",
                               placement, encoding.size(), run.time.ranks.size(), durationText(lostNs)),
       .advice = "Give every rank an equal share of the encoder work.",
       .ranks = encoding,
       .set = {"layout.encoder.placement=multiplexed"}});
}

Found imbalance(const Evidence& run) {
  if (run.llm() == nullptr) return std::nullopt;
  const double llm = run.llm()->imbalance, encoders = run.balance.encoderImbalance;
  const double lostNs = std::min((llm - 1) * run.meanWorkNs(false), run.waitingNs()) +
                        std::min((encoders - 1) * run.meanWorkNs(true), run.idle(IdleCause::Encoder));
  Finding finding{
      .kind = "imbalance",
      .title = "Ranks get uneven amounts of work",
      .evidence = fmt::format("In a step, the busiest rank has {:.2f}× the mean LLM cost and {:.2f}× the "
                              "mean encoder cost.",
                              llm, encoders)};
  const int group = run.number("layout.balance_group");
  if (run.setting("layout.balance") == "none") {
    finding.advice = "Reorder the samples of each step among the ranks.";
    finding.set = {"layout.balance=grouped"};
  } else if (group > 0 && group < std::ssize(run.time.ranks)) {
    finding.advice = "Reorder within larger groups of ranks.";
    finding.set = {fmt::format("layout.balance_group={}", 2 * group)};
  } else {
    finding.advice =
        "Single samples are too large to even out. Split long encoder inputs with "
        "layout.encoder.sp, or raise train.global_batch.";
  }
  return ifNotable(run, lostNs, kNotable, std::move(finding));
}

/// Compares time per modelled cost, so that a rank that was given more is not taken for a slow one.
Found slowRank(const Evidence& run) {
  if (run.llm() == nullptr) return std::nullopt;
  const auto slowness = [&run](int rank) {
    const double cost = run.llm()->ranks.at(rank).cost;
    return cost > 0 ? run.workNs(rank, false) / cost : 0;
  };
  int worst = -1;
  double worstRatio = kSlower;
  for (const auto& [stage, ranks] : run.stages) {
    if (ranks.size() < 2) continue;
    const int slowest = *std::ranges::max_element(ranks, {}, slowness);
    std::vector<double> others;
    for (const int rank : ranks)
      if (rank != slowest) others.push_back(slowness(rank));
    if (const double usual = medianOf(others); usual > 0 && slowness(slowest) / usual > worstRatio) {
      worstRatio = slowness(slowest) / usual;
      worst = slowest;
    }
  }
  if (worst < 0) return std::nullopt;
  const double extraNs = run.time.ranks.at(worst).totalWorkNs() * (1 - 1 / worstRatio);
  return ifNotable(
      run, std::min(extraNs, run.waitingNs() + run.idle(IdleCause::Encoder)), kNotable,
      {.kind = "slow_rank",
       .title = fmt::format("Rank {} is slow", worst),
       .evidence = fmt::format("It takes {:.2f}× as long for the same work as the other ranks of its "
                               "stage, and they wait for it.",
                               worstRatio),
       .advice = "No layout cures this. Look for throttling, or for another process on its device.",
       .ranks = {worst}});
}

/// False for a word that names no schedule.
bool hasChunks(const std::string& schedule) {
  const std::vector<std::string> words = choicesOf("layout.schedule");
  const auto found = std::ranges::find(words, schedule);
  return found != words.end() &&
         Layout{.schedule = static_cast<Schedule>(found - words.begin())}.chunkCount() > 1;
}

/// The layers of each stage after moving one from the slowest to the fastest; empty if that would not help.
std::vector<int> betterSplit(const Evidence& run, const std::vector<double>& stageNs) {
  const int stages = static_cast<int>(stageNs.size()), layers = run.number("model.llm.layers");
  if (hasChunks(run.setting("layout.schedule")) || run.layersMoved) return {};
  std::vector<int> split = run.numbers("layout.stage_layers");
  if (split.empty() && layers % stages == 0) split.assign(stageNs.size(), layers / stages);
  if (split.size() != stageNs.size() || std::ranges::min(split) < 1) return {};

  std::vector<double> predictedNs = stageNs;
  const std::vector<int> original = split;
  for (int moves = 0; moves < layers; ++moves) {
    const auto from = std::ranges::max_element(predictedNs) - predictedNs.begin();
    const auto to = std::ranges::min_element(predictedNs) - predictedNs.begin();
    const double layerNs = std::min(stageNs[from] / original[from], stageNs[to] / original[to]);
    if (split[from] == 1 || predictedNs[to] + layerNs >= predictedNs[from]) break;
    --split[from];
    ++split[to];
    predictedNs[from] -= layerNs;
    predictedNs[to] += layerNs;
  }
  return split == original ? std::vector<int>() : split;
}

Found unevenStages(const Evidence& run) {
  const std::vector<double> stageNs = run.stageNs();
  if (stageNs.size() < 2 || run.llm() == nullptr) return std::nullopt;
  const auto slowest = std::ranges::max_element(stageNs);
  const double meanNs =
      std::accumulate(stageNs.begin(), stageNs.end(), 0.0) / static_cast<double>(stageNs.size());
  if (*slowest < kSlower * std::ranges::min(stageNs)) return std::nullopt;
  const auto& [stage, ranks] = *std::next(run.stages.begin(), slowest - stageNs.begin());
  Finding finding{.kind = "uneven_stages",
                  .title = fmt::format("Stage {} takes longer than the others", stage),
                  .evidence = fmt::format("Its LLM work takes {} a step, against {} on a mean stage.",
                                          durationText(*slowest), durationText(meanNs)),
                  .advice =
                      "Move layers from it to the faster stages. If it has no more layers than they do, "
                      "check its devices.",
                  .ranks = ranks};
  if (const std::vector<int> split = betterSplit(run, stageNs); !split.empty())
    finding.set = {fmt::format("layout.stage_layers=[{}]", fmt::join(split, ","))};
  return ifNotable(run, std::min(*slowest - meanNs, run.waitingNs()), kNotable, std::move(finding));
}

/// Counts only the bubble that even stages would have too.
Found pipelineBubble(const Evidence& run) {
  const int stages = static_cast<int>(run.stages.size()), microbatches = run.microbatches;
  if (stages < 2 || microbatches < 1) return std::nullopt;
  const double measuredNs = run.idle(IdleCause::PipelineFill) + run.idle(IdleCause::PipelineDrain);
  Finding finding{
      .kind = "pipeline_bubble",
      .title = "The pipeline is often filling or draining",
      .evidence = fmt::format("With {} microbatches for {} stages, a mean rank waits {} a step for that.",
                              microbatches, stages, durationText(measuredNs)),
      .advice = fmt::format("Use a schedule with a smaller bubble, fewer stages, or {}.",
                            run.number("layout.micro_batch") > 1 ? "a smaller layout.micro_batch"
                                                                 : "a larger train.global_batch")};
  if (const std::string schedule = run.setting("layout.schedule"); schedule == "1f1b" || schedule == "gpipe")
    finding.set = {"layout.schedule=zb-h1"};
  return ifNotable(run, std::min(measuredNs, run.meanWorkNs(false) * (stages - 1) / microbatches),
                   kNotableBubble, std::move(finding));
}

Found dataLoading(const Evidence& run) {
  const double lostNs = run.idle(IdleCause::DataLoading);
  Finding finding{
      .kind = "data_loading",
      .title = "Ranks wait for their samples",
      .evidence = fmt::format("A mean rank waits {} a step for a loader, its own or another rank's.",
                              durationText(lostNs)),
      .advice = run.ofTheEngine()
                    ? "Decode further ahead, give the loaders more cores (data.loaders.limit), or read from "
                      "a faster disk. Their rows in the timeline show which source takes the time."
                    : "Give the DataLoader more workers (num_workers, prefetch_factor), or read from a "
                      "faster disk."};
  if (const int prefetch = run.number("data.prefetch"); prefetch < 8 && !run.setting("data.prefetch").empty())
    finding.set = {fmt::format("data.prefetch={}", std::max(2, 2 * prefetch))};
  return ifNotable(run, lostNs, kNotable, std::move(finding));
}

Found transfer(const Evidence& run) {
  const double lostNs = run.idle(IdleCause::Transfer);
  Finding finding{
      .kind = "transfer",
      .title = "Communication is not hidden behind compute",
      .evidence = fmt::format("A mean rank waits {} a step for transfers that every rank has already posted.",
                              durationText(lostNs)),
      .advice =
          "See which kind of traffic is largest, and lower that degree of parallelism or keep it inside "
          "a node."};
  if (run.matching.partial >= kNotable) {
    finding.evidence = fmt::format(
        "A mean rank spends {} a step in communication alone. For {} of the communication time some members "
        "are missing from the trace or could not be matched, so this may be waiting for a slower rank.",
        durationText(lostNs), percentText(run.matching.partial));
    finding.advice =
        "Trace all ranks over the same steps to tell waiting from transfer. If it is transfer, overlap it "
        "with "
        "compute or keep it inside a node.";
  } else if (run.ofTheEngine()) {
    finding.advice += " On CPUs, more ranks than cores look like this too.";
  }
  return ifNotable(run, lostNs, kNotableTransfer, std::move(finding));
}

Found hostOverhead(const Evidence& run) {
  const double lostNs = run.idle(IdleCause::Host);
  return ifNotable(
      run, lostNs, kNotableHost,
      {.kind = "host",
       .title = "The host does not keep the device fed",
       .evidence = fmt::format(
           "For {} a step, a mean rank has nothing to run because its next work has not been launched.",
           durationText(lostNs)),
       .advice = "Launch fewer and larger kernels (fusion, CUDA graphs, larger microbatches), and remove "
                 "calls that wait for the device. A profiler's own overhead adds to this."});
}

/// For a run that does not say how much work each rank was given.
Found stragglers(const Evidence& run) {
  if (!run.stragglers || run.llm() != nullptr || run.stragglers->slowdown <= 1) return std::nullopt;
  const Stragglers& found = *run.stragglers;
  Finding finding;
  std::string_view because;
  if (found.cause == "rank") {
    finding = {.kind = "slow_rank",
               .title = fmt::format("Rank {} is slow", found.rank),
               .advice =
                   "Check whether it is given more work than the others. If not, look for throttling, or for "
                   "another process on its device.",
               .ranks = {found.rank}};
    because = "that rank computing for longer than its peers";
  } else if (found.cause == "stage") {
    finding = {.kind = "uneven_stages",
               .title = fmt::format("Stage {} takes longer than the others", found.stage),
               .advice = "Move layers from it to the other stages."};
    if (run.stages.contains(found.stage)) finding.ranks = run.stages.at(found.stage);
    because = "that stage, on every replica";
  } else if (found.cause == "sequence") {
    finding = {
        .kind = "imbalance",
        .title = "Sequence lengths are uneven across microbatches",
        .advice = "Balance the samples of each step by their cost, attention being quadratic in the length."};
    because = "microbatches that are slow both forward and backward, on no rank in particular";
  } else {
    return std::nullopt;
  }
  finding.evidence = fmt::format(
      "Steps take {:.2f}× as long as a replay with even work. The largest part of that comes from {}.",
      found.slowdown, because);
  return ifNotable(run, run.time.stepNs * (1 - 1 / found.slowdown), kNotable, std::move(finding));
}

/// The replay evens out only compute, so it misses a rank that its host makes late.
Found lateRank(const Evidence& run) {
  const std::map<int, double>& awaited = run.time.awaitedNs;
  if (run.ofTheEngine() || !run.stages.empty() || awaited.empty() || stragglers(run)) return std::nullopt;
  const auto [rank, lostNs] =
      *std::ranges::max_element(awaited, {}, [](const auto& one) { return one.second; });
  const double share = lostNs / run.idle(IdleCause::SlowerRank);
  if (share < kMostOfTheWaiting || rank >= std::ssize(run.time.ranks)) return std::nullopt;
  const TimeSplit& own = run.time.ranks[rank];
  return ifNotable(
      run, lostNs, kNotableLateness,
      {.kind = "late_rank",
       .title = fmt::format("The others wait for rank {}", rank),
       .evidence = fmt::format(
           "{} of the waiting for slower ranks is for it. In a step it computes for {} and "
           "waits {} for its host, against {} and {} on a mean rank.",
           percentText(share), durationText(own.totalWorkNs()), durationText(own.idle(IdleCause::Host)),
           durationText(run.time.mean.totalWorkNs()), durationText(run.idle(IdleCause::Host))),
       .advice =
           "See what its host does before the collectives: logging, garbage collection, or sharing a core.",
       .ranks = {rank}});
}

Found unexplained(const Evidence& run) {
  if (run.ofTheEngine()) return std::nullopt;
  const double lostNs = run.idle(IdleCause::Unknown);
  return ifNotable(
      run, lostNs, kNotableHost,
      {.kind = "unexplained",
       .title = "The trace does not say why the device stands still",
       .evidence = fmt::format("For {} a step, a mean rank runs nothing although its next work was already "
                               "launched, or has no launch in the trace.",
                               durationText(lostNs)),
       .advice = "Look for kernels that the profiler missed, another process on the device, or a stream that "
                 "waits for another GPU."});
}

Found checkpoints(const Evidence& run) {
  const int every = run.number("checkpoint.every");
  if (every < 1) return std::nullopt;
  const double lostNs = run.idle(IdleCause::Checkpoint);
  return ifNotable(run, lostNs, kNotable,
                   {.kind = "checkpoint",
                    .title = "Saving checkpoints holds up training",
                    .evidence = fmt::format("With checkpoint.every = {}, saving costs {} a step.", every,
                                            durationText(lostNs)),
                    .advice = "Save less often, or to a faster disk.",
                    .set = {fmt::format("checkpoint.every={}", std::int64_t{4} * every)}});
}

}  // namespace

std::vector<Finding> findingsOf(const RunReader& run) {
  std::vector<Finding> findings;
  run.snapshot([&] {
    const StepRange steady = steadySteps(run.steps());
    findings =
        findingsOf(run, breakdownOver(run, completeStepsOf(run.steps(steady), run.losses()).ranges), steady);
  });
  return findings;
}

std::vector<Finding> findingsOf(const RunReader& run, const Breakdown& time, StepRange range) {
  Evidence evidence;
  std::vector<StepRow> steps;
  run.snapshot([&] {
    const RunInfo info = run.info();
    steps = completeStepsOf(run.steps(range), run.losses()).steps;
    if (steps.empty()) return;
    // A rank that loses its loads loses all later ones, so the steps between these two have theirs.
    range = {steps.front().step, steps.back().step};
    evidence = {info.settings, time, balanceOf(run, range), {}, stragglersOf(run), matchQualityOf(run)};
    evidence.microbatches = microbatchesOf(info);
    evidence.layersMoved = !run.counterPeaks(kMigratedBytes).empty();
    for (const RankStepRow& row : run.rankSteps({range.last, range.last}))
      if (row.stage >= 0 && row.rank >= 0 && row.rank < info.ranks)
        evidence.stages[row.stage].push_back(row.rank);
  });
  if (evidence.time.stepNs <= 0 || evidence.time.ranks.empty()) return {};
  std::ranges::sort(steps, {}, &StepRow::durNs);

  std::vector<Finding> findings;
  for (const auto rule : {encoderPlacement, imbalance, slowRank, unevenStages, pipelineBubble, dataLoading,
                          transfer, hostOverhead, stragglers, lateRank, unexplained, checkpoints}) {
    Found found = rule(evidence);
    if (!found) continue;
    found->step = steps[steps.size() / 2].step;
    findings.push_back(std::move(*found));
  }
  std::ranges::stable_sort(findings, std::greater(), &Finding::lostNs);
  return findings;
}

}  // namespace weft

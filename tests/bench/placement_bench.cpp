// Sweeps the share of media in the example's data from 1:9 to 9:1, and trains under every encoder placement.
// Usage: placement_bench [ROUNDS [example | sweep [NAME]...]]. `example` is the example job as it is.
// Names limit the sweep to those variants, beside multiplexed; one such as 1:9 limits it to that mix.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "profiler/session/session.h"
#include "profiler/session/temporary_folder.h"
#include "tests/support/programs.h"

namespace weft {
namespace {

constexpr int kSweepSteps = 5, kExampleSteps = 12;

struct Variant {
  std::string name;
  std::vector<std::string> settings;
};

struct Measure {
  std::vector<double> stepMs;  ///< By step, without the first.
  double busy = 0, peakMb = 0, encoderMb = 0;

  double meanMs() const {
    return std::reduce(stepMs.begin(), stepMs.end()) / static_cast<double>(stepMs.size());
  }
};

Measure measure(const JobSource& job, int steps) {
  const TemporaryFolder folder;
  const std::string run = folder.path() / "run.weft";
  throwIfUnsuccessful(
      Session(job, {.runFile = run, .trialSteps = steps, .workers = {.program = builtProgram("weft-worker")}})
          .wait());
  const auto largestMb = [&](const char* counter) {
    return queryNumbers(
               run, fmt::format("SELECT max(value) / 1e6 FROM counters WHERE name = 'memory.{}'", counter))
        .at(0);
  };
  // From end to end, so that nothing between two steps goes uncounted.
  Measure result{queryNumbers(
      run,
      "SELECT (b.end_ns - a.end_ns) / 1e6 FROM steps a JOIN steps b ON b.step = a.step + 1 ORDER BY b.step")};
  result.busy = 1 - queryNumbers(run,
                                 "SELECT 0.5 * (SELECT sum(dur_ns) FROM idle WHERE step > 0) / sum(end_ns - "
                                 "start_ns) FROM steps WHERE step > 0")
                        .at(0);
  result.peakMb = largestMb("peak_bytes");
  result.encoderMb = largestMb("encoder_peak_bytes");
  return result;
}

std::vector<Variant> firstStageSplits() {
  std::vector<Variant> splits;
  for (int first = 4; first >= 0; --first)
    splits.push_back({fmt::format("first-stage {}+{}", first, 8 - first),
                      {"layout.encoder.placement=first-stage",
                       fmt::format("layout.stage_layers=[{},{}]", first, 8 - first)}});
  return splits;
}

/// Runs the variants in turn, round after round, so that a slow minute hits them alike. Keeps each one's
/// median round.
std::map<std::string, Measure> compare(const JobSource& job, const std::vector<Variant>& variants, int steps,
                                       int rounds) {
  std::map<std::string, std::vector<Measure>> all;
  for (int round = 0; round < rounds; ++round)
    for (const Variant& variant : variants)
      all[variant.name].push_back(measure(job.with(variant.settings), steps));
  std::map<std::string, Measure> medians;
  for (auto& [name, measures] : all) {
    std::ranges::sort(measures, {}, &Measure::meanMs);
    medians[name] = measures[measures.size() / 2];
  }
  fmt::print(
      "| Placement | Step, ms | Range | Against multiplexed | Busy | Peak, MB | Encoder activations, MB "
      "|\n|---|---|---|---|---|---|---|\n");
  for (const Variant& variant : variants) {
    const Measure& own = medians[variant.name];
    fmt::print("| {} | {:.0f} | {:.0f}-{:.0f} | {:.2f} | {:.1f}% | {:.0f} | {:.0f} |\n", variant.name,
               own.meanMs(), all[variant.name].front().meanMs(), all[variant.name].back().meanMs(),
               own.meanMs() / medians[variants.front().name].meanMs(), 100 * own.busy, own.peakMb,
               own.encoderMb);
  }
  static_cast<void>(std::fflush(stdout));
  return medians;
}

void sweep(const JobSource& example, int rounds, const std::vector<std::string>& names) {
  const Variant multiplexed{"multiplexed", {}}, upfront{"upfront", {"layout.encoder.placement=upfront"}};
  std::vector<Variant> variants{
      {"multiplexed, no balancing", {"layout.balance=none"}},
      {"multiplexed, fixed units", {"layout.encoder.unit_fill=0"}},
      {"multiplexed, long-short", {"layout.encoder.sp=2"}},
      upfront,
      {"bubble-filling", {"layout.encoder.placement=bubble-filling"}},
      {"disaggregated", {"layout.encoder.placement=disaggregated", "layout.pp=1", "layout.encoder.ranks=1"}}};
  std::ranges::copy(firstStageSplits(), std::back_inserter(variants));
  std::erase_if(variants, [&](const Variant& variant) {
    return !names.empty() && std::ranges::find(names, variant.name) == names.end();
  });
  variants.insert(variants.begin(), multiplexed);
  const auto mixed = [&](int media, int microbatches) {
    return example.with({fmt::format("data.sources.pictures.weight={}", media),
                         fmt::format("data.sources.speech.weight={}", media),
                         fmt::format("data.sources.text.weight={}", 2 * (10 - media)),
                         fmt::format("train.global_batch={}", microbatches)});
  };
  const auto onlyMix =
      std::ranges::find_if(names, [](const std::string& name) { return name.find(':') == 1; });
  std::map<std::string, double> totalMs;
  for (const int media : {1, 3, 5, 7, 9}) {
    if (onlyMix != names.end() && std::stoi(*onlyMix) != media) continue;
    fmt::print("\nMedia to text {}:{}, 16 microbatches\n\n", media, 10 - media);
    for (const auto& [name, result] : compare(mixed(media, 16), variants, kSweepSteps, rounds))
      totalMs[name] += result.meanMs();
  }
  if (onlyMix != names.end()) return;
  fmt::print("\nTime for the whole sweep, against multiplexed\n\n");
  for (const Variant& variant : variants)
    fmt::print("{:28} {:.2f}\n", variant.name, totalMs[variant.name] / totalMs["multiplexed"]);
  fmt::print("\nMedia to text 5:5, 64 microbatches\n\n");
  compare(mixed(5, 64), {multiplexed, upfront}, 2, 1);
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) try {
  using namespace weft;
  const int rounds = argc > 1 ? std::max(1, std::stoi(argv[1])) : 3;
  const JobSource example = loadJobSource(WEFT_SOURCE_DIR "/resources/examples/stamps.toml");
  std::vector<Variant> variants = firstStageSplits();
  variants.insert(variants.begin(), {"multiplexed", {}});
  const std::string_view only = argc > 2 ? argv[2] : "";
  if (only != "sweep") {
    fmt::print("The example's first {} steps\n\n", kExampleSteps);
    compare(example, variants, kExampleSteps, rounds);
  }
  if (only != "example") sweep(example, rounds, {argv + std::min(argc, 3), argv + argc});
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}

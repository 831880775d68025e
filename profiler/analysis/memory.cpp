#include "profiler/analysis/memory.h"

#include <algorithm>
#include <cmath>

namespace weft {
namespace {

constexpr std::int64_t kRowsToRead = 65536;
/// For up to so many ranks, a query each is faster than one for all.
constexpr std::size_t kFewRanks = 16;

std::vector<CounterRow> peaksOf(const RunReader& run, std::int64_t step, const std::vector<int>& ranks) {
  constexpr std::string_view kPeak = "memory.peak_bytes";
  std::vector<CounterRow> rows;
  if (ranks.empty() || ranks.size() > kFewRanks)
    rows = run.stepCounters(kPeak, step);
  else
    for (const int rank : ranks)
      std::ranges::move(run.stepCounters(kPeak, step, rank), std::back_inserter(rows));
  std::erase_if(rows, [&ranks](const CounterRow& row) {
    return !std::isfinite(row.value) || (!ranks.empty() && !std::ranges::binary_search(ranks, row.rank));
  });
  return rows;
}

double partOfPeak(const RunReader& run, std::string_view name, const RankMemory& rank) {
  const std::vector<CounterRow> rows = run.stepCounters(name, rank.step, rank.rank);
  return !rows.empty() && rows.back().value > 0 ? std::min(rows.back().value, rank.peakBytes) : 0;
}

std::optional<double> deviceBytesOf(const RunReader& run) {
  std::optional<double> smallest;
  for (const FactRow& fact : run.facts()) {
    if (fact.key != "memory_bytes") continue;
    const auto bytes = static_cast<double>(std::strtoll(fact.value.c_str(), nullptr, 10));
    if (bytes > 0) smallest = std::min(smallest.value_or(bytes), bytes);
  }
  return smallest;
}

}  // namespace

RunMemory memoryOf(const RunReader& run, StepRange range, const std::vector<int>& ranks) {
  RunMemory memory;
  run.snapshot([&] {
    const bool few = !ranks.empty() && ranks.size() <= kFewRanks;
    memory.steps =
        sampleSteps(run, range, stepsWithin(kRowsToRead, few ? std::ssize(ranks) : run.info().ranks));
    std::map<int, RankMemory> worst;
    for (const std::int64_t step : memory.steps.steps) {
      const std::vector<CounterRow> peaks = peaksOf(run, step, ranks);
      if (peaks.empty()) continue;
      const CounterRow& highest = *std::ranges::max_element(peaks, {}, &CounterRow::value);
      StepMemory all{step, highest.value, 0, highest.value, highest.rank};
      for (const CounterRow& peak : peaks) {
        all.lowestBytes = std::min(all.lowestBytes, peak.value);
        all.meanBytes += peak.value / static_cast<double>(peaks.size());
        if (RankMemory& known = worst[peak.rank]; peak.value >= known.peakBytes)
          known = {peak.rank, step, peak.value};
      }
      memory.history.push_back(all);
    }
    for (auto& [rank, peak] : worst) {
      peak.rank = rank;
      peak.stateBytes = partOfPeak(run, "memory.state_bytes", peak);
      peak.encoderBytes = partOfPeak(run, "memory.encoder_peak_bytes", peak);
      memory.ranks.push_back(peak);
    }
    memory.deviceBytes = deviceBytesOf(run);
  });
  return memory;
}

}  // namespace weft

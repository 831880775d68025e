#include "profiler/analysis/samples.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "profiler/analysis/rank_places.h"

namespace weft {
namespace {

constexpr std::int64_t kRowsToRead = 200'000, kLongestLength = std::int64_t{1} << 40;
constexpr double kBinsPerDoubling = 4;

SampledSteps visitMatching(const RunReader& run, const SampleFilter& filter,
                           const std::function<void(const SampleRow&)>& visit) {
  const std::vector<int> replicas = filter.ranks.empty() ? std::vector<int>() : placesOf(run).replicas;
  const auto replicaOf = [&](int rank) {
    return rank >= 0 && rank < std::ssize(replicas) ? replicas[rank] : -1;
  };
  std::set<int> chosenReplicas;
  for (const int rank : filter.ranks) chosenReplicas.insert(replicaOf(rank));
  const auto onChosenRank = [&](const SampleRow& row) {
    // Every rank of a replica has a share in the LLM's pass.
    if (row.part == "llm") return chosenReplicas.contains(replicaOf(row.rank));
    const auto next = std::ranges::lower_bound(filter.ranks, row.rank);
    return next != filter.ranks.end() && *next < std::int64_t{row.rank} + row.ranks;
  };
  const auto visitStep = [&](std::int64_t step) {
    std::int64_t rows = 0;
    run.visitSamples(step, [&](const SampleRow& row) {
      ++rows;
      if (row.length >= filter.shortest && row.length <= filter.longest &&
          (filter.part.empty() || row.part == filter.part) && (filter.ranks.empty() || onChosenRank(row)))
        visit(row);
    });
    return rows;
  };
  SampledSteps sampled;
  run.snapshot([&] {
    const std::optional<StepRange> finished = run.finishedSteps(filter.steps);
    if (!finished) return;
    sampled = sampleSteps(run, filter.steps, stepsWithin(kRowsToRead, visitStep(finished->last)));
    for (const std::int64_t step : sampled.steps)
      if (step != finished->last) visitStep(step);
  });
  return sampled;
}

/// No bin has lengths on both sides of `threshold`.
LengthBin emptyBinOf(std::int64_t length, std::int64_t threshold) {
  const auto edge = [](double index) {
    return static_cast<std::int64_t>(std::ceil(std::exp2(index / kBinsPerDoubling) - 1e-9));
  };
  double index = std::floor(std::log2(static_cast<double>(length)) * kBinsPerDoubling);
  while (edge(index + 1) <= length) ++index;
  LengthBin bin{std::min(edge(index), length), edge(index + 1) - 1};
  if (length <= threshold)
    bin.longest = std::min(bin.longest, threshold);
  else
    bin.shortest = std::max(bin.shortest, threshold + 1);
  return bin;
}

PartLengths binned(const std::string& part, const std::map<std::int64_t, LengthBin>& byLength,
                   std::int64_t threshold) {
  PartLengths lengths{.part = part, .longest = byLength.rbegin()->first};
  for (const auto& [length, alike] : byLength) lengths.count += alike.whole + alike.split;
  std::int64_t shorter = 0;
  for (const auto& [length, alike] : byLength) {
    if (2 * shorter < lengths.count) lengths.median = length;
    shorter += alike.whole + alike.split;
    if (alike.split > 0 && !lengths.shortestSplit) lengths.shortestSplit = length;
    if (lengths.bins.empty() || length > lengths.bins.back().longest)
      lengths.bins.push_back(emptyBinOf(length, threshold));
    lengths.bins.back().whole += alike.whole;
    lengths.bins.back().split += alike.split;
    lengths.bins.back().cost += alike.cost;
  }
  return lengths;
}

}  // namespace

SampleLengths lengthsOf(const RunReader& run, const SampleFilter& filter) {
  const RunInfo info = run.info();
  SampleLengths lengths{.groupSize = numberSetting(info, "layout.encoder.sp", 1)};
  if (lengths.groupSize > 1)
    lengths.threshold =
        std::clamp<std::int64_t>(numberSetting(info, "layout.encoder.long_threshold", 0), 0, kLongestLength);
  std::map<std::string, std::map<std::int64_t, LengthBin>> parts;
  lengths.steps = visitMatching(run, filter, [&parts](const SampleRow& row) {
    LengthBin& alike = parts[row.part][std::clamp<std::int64_t>(row.length, 1, kLongestLength)];
    ++(row.ranks > 1 && row.part != "llm" ? alike.split : alike.whole);
    alike.cost += row.cost;
  });
  for (const auto& [part, byLength] : parts) {
    const bool llm = part == "llm";
    lengths.parts.insert(llm ? lengths.parts.begin() : lengths.parts.end(),
                         binned(part, byLength, llm ? 0 : lengths.threshold));
  }
  return lengths;
}

SampleList costliestSamples(const RunReader& run, const SampleFilter& filter, std::size_t most) {
  SampleList list;
  const auto keepCostliest = [&] {
    std::ranges::stable_sort(list.rows, {},
                             [](const SampleRow& row) { return row.cost > 0 ? -row.cost : 0; });
    list.rows.resize(std::min(list.rows.size(), most));
  };
  double cheapestKept = -1;
  list.steps = visitMatching(run, filter, [&](const SampleRow& row) {
    ++list.matching;
    if (row.cost <= cheapestKept) return;
    list.rows.push_back(row);
    if (list.rows.size() <= 2 * most) return;
    keepCostliest();
    if (!list.rows.empty()) cheapestKept = list.rows.back().cost;
  });
  keepCostliest();
  return list;
}

}  // namespace weft

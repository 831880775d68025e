#include "profiler/analysis/balance.h"

#include <algorithm>
#include <map>
#include <utility>

namespace weft {
namespace {

/// How many steps' loads, times ranks, are held at once.
constexpr std::int64_t kRankStepsAtOnce = 1024;

struct Costs {
  double after = 0, before = 0;  ///< Reordering.

  void operator+=(const Costs& other) {
    after += other.after;
    before += other.before;
  }
};

/// Compares the ranks of each group step by step. Loads must come in the order of their steps.
class Spread {
public:
  void add(const LoadRow& load, int group) {
    if (std::exchange(step_, load.step) != load.step) endStep();
    groups_[group].inStep[load.rank] += {load.cost, load.costBefore};
  }

  Costs imbalance() {
    endStep();
    Costs mean;
    for (const auto& [number, group] : groups_) {
      const auto members = static_cast<double>(group.inStep.size());
      mean += {group.total.after / members, group.total.before / members};
    }
    return {mean.after > 0 ? largest_.after / mean.after : 1,
            mean.before > 0 ? largest_.before / mean.before : 1};
  }

private:
  struct Group {
    std::map<int, Costs> inStep;  ///< Of each rank that has had a load in any step.
    Costs total;
  };

  void endStep() {
    for (auto& [number, group] : groups_) {
      Costs peak;
      for (auto& [rank, costs] : group.inStep) {
        peak = {std::max(peak.after, costs.after), std::max(peak.before, costs.before)};
        group.total += std::exchange(costs, {});
      }
      largest_ += peak;
    }
  }

  std::int64_t step_ = 0;
  std::map<int, Group> groups_;
  Costs largest_;
};

/// `pieces` are in order, and hold `stepCount` steps.
RunBalance balanceOver(const RunReader& run, const std::vector<StepRange>& pieces, std::int64_t stepCount,
                       std::int64_t lastStep) {
  const int ranks = run.info().ranks;
  std::map<int, int> stages;
  for (const RankStepRow& row : run.rankSteps({lastStep, lastStep})) stages[row.rank] = row.stage;

  std::map<std::string, std::pair<std::vector<RankLoad>, Spread>> parts;
  Spread encoders;
  const auto steps = static_cast<double>(stepCount);
  for (const StepRange piece : pieces)
    for (const LoadRow& load : run.rankLoads(piece)) {
      if (load.rank < 0 || load.rank >= ranks) continue;
      auto& [shares, spread] = parts[load.part];
      shares.resize(static_cast<std::size_t>(ranks));
      RankLoad& share = shares[load.rank];
      share.samples += static_cast<double>(load.samples) / steps;
      share.tokens += static_cast<double>(load.tokens) / steps;
      share.cost += load.cost / steps;
      share.tokensBefore += static_cast<double>(load.tokensBefore) / steps;
      share.costBefore += load.costBefore / steps;
      spread.add(load, load.part == "llm" ? stages[load.rank] : 0);
      if (load.part != "llm") encoders.add(load, 0);
    }

  RunBalance balance{.steps = stepCount};
  for (auto& [name, part] : parts) {
    const Costs imbalance = part.second.imbalance();
    balance.parts.insert(name == "llm" ? balance.parts.begin() : balance.parts.end(),
                         {name, std::move(part.first), imbalance.after, imbalance.before});
  }
  const Costs imbalance = encoders.imbalance();
  balance.encoderImbalance = imbalance.after;
  balance.encoderImbalanceBefore = imbalance.before;
  return balance;
}

}  // namespace

RunBalance balanceOf(const RunReader& run, StepRange range) {
  RunBalance balance;
  run.snapshot([&] {
    const std::vector<StepRow> steps = run.steps(range);
    if (steps.empty()) return;
    const std::int64_t count = std::ssize(steps);
    const std::int64_t atOnce = std::max<std::int64_t>(kRankStepsAtOnce / std::max(run.info().ranks, 1), 1);
    std::vector<StepRange> pieces;
    for (std::int64_t first = 0; first < count; first += atOnce)
      pieces.push_back({steps[first].step, steps[std::min(first + atOnce, count) - 1].step});
    balance = balanceOver(run, pieces, count, steps.back().step);
  });
  return balance;
}

RunBalance balanceOf(const RunReader& run, const SampledSteps& steps) {
  if (steps.steps.empty()) return {};
  std::vector<StepRange> pieces;
  pieces.reserve(steps.steps.size());
  for (const std::int64_t step : steps.steps) pieces.push_back({step, step});
  RunBalance balance;
  run.snapshot([&] { balance = balanceOver(run, pieces, std::ssize(steps.steps), steps.range.last); });
  return balance;
}

SampledSteps stepsForLoads(const RunReader& run, StepRange range) {
  constexpr std::int64_t kRankSteps = 16384;
  return sampleSteps(run, range, stepsWithin(kRankSteps, run.info().ranks));
}

BurdenMap burdenMapOf(const RunReader& run, SampledSteps steps, Burden burden, const BurdenMap* known) {
  BurdenMap map{std::move(steps), burden, run.info().rankIds};
  const std::vector<int>& ranks = map.ranks;
  std::map<std::int64_t, const std::vector<double>*> kept;
  if (known != nullptr && known->burden == burden && known->ranks == ranks)
    for (std::size_t column = 0; column < known->values.size(); ++column)
      kept[known->steps.steps[column]] = &known->values[column];
  run.snapshot([&] {
    for (const std::int64_t step : map.steps.steps) {
      if (kept.contains(step)) {
        map.values.push_back(*kept.at(step));
        continue;
      }
      std::vector<double>& values = map.values.emplace_back(ranks.size());
      const auto add = [&](int rank, double value) {
        const auto place = std::ranges::lower_bound(ranks, rank);
        if (place != ranks.end() && *place == rank) values[place - ranks.begin()] += value;
      };
      if (burden == Burden::ComputeTime)
        for (const RankStepRow& row : run.rankSteps({step, step}))
          add(row.rank, static_cast<double>(row.computeNs));
      else
        for (const LoadRow& load : run.rankLoads({step, step}))
          add(load.rank, burden == Burden::Cost ? load.cost : load.costBefore);
    }
  });
  return map;
}

}  // namespace weft

#include "profiler/analysis/balance.h"

#include <algorithm>
#include <set>

namespace weft {
namespace {

/// Gathers costs by step and rank, to compare the ranks of each group step by step.
class Spread {
public:
  void add(const LoadRow& load, int group) {
    members_[group].insert(load.rank);
    Costs& costs = costs_[{load.step, group}][load.rank];
    costs.after += load.cost;
    costs.before += load.costBefore;
  }

  double imbalance() const { return ratio(&Costs::after); }
  double imbalanceBefore() const { return ratio(&Costs::before); }

private:
  struct Costs {
    double after = 0, before = 0;
  };

  double ratio(double Costs::* which) const {
    double largest = 0, mean = 0;
    for (const auto& [key, ranks] : costs_) {
      double peak = 0;
      for (const auto& [rank, costs] : ranks) {
        peak = std::max(peak, costs.*which);
        mean += costs.*which / static_cast<double>(members_.at(key.second).size());
      }
      largest += peak;
    }
    return mean > 0 ? largest / mean : 1;
  }

  std::map<int, std::set<int>> members_;
  std::map<std::pair<std::int64_t, int>, std::map<int, Costs>> costs_;
};

RunBalance balanceOfLoads(const RunReader& run, const std::vector<LoadRow>& loads, std::int64_t stepCount,
                          std::int64_t lastStep) {
  RunBalance balance{.steps = stepCount};
  const int ranks = run.info().ranks;
  std::map<int, int> stages;
  for (const RankStepRow& row : run.rankSteps({lastStep, lastStep})) stages[row.rank] = row.stage;

  std::map<std::string, std::pair<std::vector<RankLoad>, Spread>> parts;
  Spread encoders;
  const auto steps = static_cast<double>(balance.steps);
  for (const LoadRow& load : loads) {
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
  for (auto& [name, part] : parts)
    balance.parts.insert(
        name == "llm" ? balance.parts.begin() : balance.parts.end(),
        {name, std::move(part.first), part.second.imbalance(), part.second.imbalanceBefore()});
  balance.encoderImbalance = encoders.imbalance();
  balance.encoderImbalanceBefore = encoders.imbalanceBefore();
  return balance;
}

}  // namespace

RunBalance balanceOf(const RunReader& run, StepRange range) {
  RunBalance balance;
  run.snapshot([&] {
    const std::vector<StepRow> steps = run.steps(range);
    if (steps.empty()) return;
    const StepRange finished{steps.front().step, steps.back().step};
    balance = balanceOfLoads(run, run.rankLoads(finished), std::ssize(steps), finished.last);
  });
  return balance;
}

RunBalance balanceOf(const RunReader& run, const SampledSteps& steps) {
  if (steps.steps.empty()) return {};
  std::vector<LoadRow> loads;
  run.snapshot([&] {
    for (const std::int64_t step : steps.steps)
      std::ranges::move(run.rankLoads({step, step}), std::back_inserter(loads));
  });
  return balanceOfLoads(run, loads, std::ssize(steps.steps), steps.range.last);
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

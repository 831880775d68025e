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

}  // namespace

RunBalance balanceOf(const RunReader& run, StepRange range) {
  RunBalance balance;
  int ranks = 0;
  std::map<int, int> stages;
  std::vector<LoadRow> loads;
  run.snapshot([&] {
    const std::vector<StepRow> steps = run.steps(range);
    if (steps.empty()) return;
    balance.steps = std::ssize(steps);
    ranks = run.info().ranks;
    for (const RankStepRow& row : run.rankSteps({steps.back().step, steps.back().step}))
      stages[row.rank] = row.stage;
    loads = run.rankLoads({steps.front().step, steps.back().step});
  });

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

}  // namespace weft

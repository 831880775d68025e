#include "views/scene/differences.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "profiler/analysis/complete_steps.h"
#include "profiler/analysis/noise.h"
#include "views/scene/figures.h"

namespace weft {
namespace {

constexpr std::size_t kMostInGroup = 12;
/// Time below this share of a step is left out.
constexpr double kNegligible = 0.001;

using Series = std::vector<double>;  ///< A value for each step.
using NamedSeries = std::map<std::string, Series>;

struct StepFigures {
  std::vector<std::int64_t> steps;
  Series durNs, tokens, idleNs;
  NamedSeries workNs, causeNs, bytes;
};

StepFigures figuresOf(const RunReader& run, StepRange range) {
  StepFigures figures;
  std::vector<StepRow> steps = run.steps(range);
  if (CompleteSteps complete = completeStepsOf(steps, run.losses()); !complete.steps.empty())
    steps = std::move(complete.steps);
  figures.idleNs.resize(steps.size());
  std::set<int> ranks;  // An import may lack some.
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const auto add = [&](NamedSeries& series, const std::string& name, std::int64_t amount) {
      series.try_emplace(name, steps.size()).first->second[i] += static_cast<double>(amount);
    };
    const StepRange step{steps[i].step, steps[i].step};
    figures.steps.push_back(steps[i].step);
    figures.durNs.push_back(static_cast<double>(steps[i].durNs()));
    figures.tokens.push_back(static_cast<double>(steps[i].tokens));
    for (const TimeRow& row : run.timeTotals(step)) {
      ranks.insert(row.rank);
      if (row.idle) {
        add(figures.causeNs, std::string(describe(idleCauseNamed(row.name))), row.durNs);
        figures.idleNs[i] += static_cast<double>(row.durNs);
      } else {
        add(figures.workNs, row.name, row.durNs);
      }
    }
    for (const TransferRow& row : run.transferTotals(step)) add(figures.bytes, row.kind, row.bytes);
  }
  const auto perRank = [&](Series& series) {
    for (double& value : series) value /= static_cast<double>(std::max<std::size_t>(ranks.size(), 1));
  };
  perRank(figures.idleNs);
  for (NamedSeries* named : {&figures.workNs, &figures.causeNs})
    for (auto& [name, series] : *named) perRank(series);
  return figures;
}

double sumOf(const Series& series) { return std::accumulate(series.begin(), series.end(), 0.0); }

/// A series whose mean is the ratio of the sums, and whose spread is that ratio's, to first order.
Series ratioOf(const Series& amounts, const Series& durNs, double scale) {
  const double ratio = sumOf(amounts) / sumOf(durNs),
               meanNs = sumOf(durNs) / static_cast<double>(durNs.size());
  Series series;
  for (std::size_t i = 0; i < amounts.size(); ++i)
    series.push_back(scale * (ratio + (amounts[i] - ratio * durNs[i]) / meanNs));
  return series;
}

Difference judged(Difference difference, const Series& before, const Series& after, bool paired) {
  const Shift shift = shiftBetween(before, after, paired);
  difference.before = shift.before;
  difference.after = shift.after;
  if (!shift.noise) return difference;
  const bool counted = difference.unit == "bytes";
  difference.noise = std::max(*shift.noise, counted ? 0 : kLeastNoise * shift.before);
  if (std::abs(shift.after - shift.before) <= *difference.noise)
    difference.change = Change::WithinNoise;
  else if (counted)
    difference.change = Change::Changed;
  else
    difference.change =
        (shift.after > shift.before) == (difference.unit == "tokens/s") ? Change::Better : Change::Worse;
  return difference;
}

void addGroup(std::vector<Difference>& all, std::vector<Difference> group, double least) {
  std::erase_if(group, [&](const Difference& row) { return std::max(row.before, row.after) <= least; });
  std::ranges::stable_sort(group, std::greater(),
                           [](const Difference& row) { return std::abs(row.after - row.before); });
  group.resize(std::min(group.size(), kMostInGroup));
  all.insert(all.end(), group.begin(), group.end());
}

std::string amountText(double amount, const std::string& unit) {
  if (unit == "ns") return amount == 0 ? "0" : durationText(amount);
  if (unit == "bytes") return bytesText(amount);
  return unit == "share" ? percentText(amount) : countText(amount);
}

const char* verdictOf(const Difference& difference) {
  switch (difference.change) {
    case Change::Better: return "better";
    case Change::Worse: return "worse";
    case Change::Changed: return difference.after > difference.before ? "more" : "less";
    case Change::WithinNoise: return difference.after == difference.before ? "same" : "in noise";
    case Change::Unknown: break;
  }
  return kNoFigure;
}

}  // namespace

std::vector<Difference> differencesOf(const RunReader& before, const RunReader& after,
                                      const Comparison& comparison) {
  if (comparison.before.breakdown.steps == 0 || comparison.after.breakdown.steps == 0) return {};
  StepFigures first = figuresOf(before, comparison.before.range),
              second = figuresOf(after, comparison.after.range);
  if (!(sumOf(first.durNs) > 0 && sumOf(second.durNs) > 0)) return {};
  const bool paired = first.steps == second.steps;

  std::vector<Difference> all{judged({"Step", "mean time", "ns"}, first.durNs, second.durNs, paired)};
  if (sumOf(first.tokens) > 0 && sumOf(second.tokens) > 0)
    all.push_back(judged({"Step", "tokens/s", "tokens/s"}, ratioOf(first.tokens, first.durNs, 1e9),
                         ratioOf(second.tokens, second.durNs, 1e9), paired));
  const bool idleIsKnown = comparison.before.idleIsKnown && comparison.after.idleIsKnown;
  if (idleIsKnown)
    all.push_back(judged({"Step", "idle share", "share"}, ratioOf(first.idleNs, first.durNs, 1),
                         ratioOf(second.idleNs, second.durNs, 1), paired));

  const double leastNs = kNegligible * std::min(all.front().before, all.front().after);
  const auto addNamed = [&](const char* group, NamedSeries StepFigures::* member, const std::string& unit) {
    for (const auto& [name, series] : first.*member) (second.*member).try_emplace(name, second.durNs.size());
    std::vector<Difference> rows;
    for (const auto& [name, series] : second.*member)
      rows.push_back(judged({group, name, unit},
                            (first.*member).try_emplace(name, first.durNs.size()).first->second, series,
                            paired));
    addGroup(all, std::move(rows), unit == "ns" ? leastNs : 0);
  };
  if (idleIsKnown) addNamed("Idle, on a mean rank", &StepFigures::causeNs, "ns");
  addNamed("Work, on a mean rank", &StepFigures::workNs, "ns");
  // A trace without transfers may just not have recorded them.
  const auto knowsTraffic = [](const ComparedRun& run, const StepFigures& figures) {
    return run.tokensPerS > 0 || !figures.bytes.empty();
  };
  if (knowsTraffic(comparison.before, first) && knowsTraffic(comparison.after, second))
    addNamed("Traffic, of all ranks", &StepFigures::bytes, "bytes");
  std::vector<Difference> kernels;
  for (const KernelChange& kernel : comparison.kernels)
    kernels.push_back({"Kernels, over the whole run", kernel.name, "ns", kernel.beforeNs, kernel.afterNs});
  addGroup(all, std::move(kernels), 0);
  return all;
}

std::array<std::string, 5> cellsOf(const Difference& difference) {
  const auto text = [&](double amount) { return amountText(amount, difference.unit); };
  // Shares differ by percentage points.
  const auto gap = [&](double amount) {
    return difference.unit == "share" ? fmt::format("{:.1f} pt", 100 * amount) : text(amount);
  };
  const double change = difference.after - difference.before;
  return {text(difference.before), text(difference.after),
          change == 0 ? "0" : (change > 0 ? "+" : "−") + gap(std::abs(change)),
          difference.noise ? "±" + gap(*difference.noise) : kNoFigure, verdictOf(difference)};
}

}  // namespace weft

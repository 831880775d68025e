#include "profiler/analysis/stragglers.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>

#include "profiler/analysis/statistics.h"

namespace weft {
namespace {

constexpr double kNotableSlowdown = 1.05;
/// A long microbatch is slow both forward and backward, and a disturbance is not.
constexpr double kSequenceCorrelation = 0.8;

/// Recorded over ideal time, by rank or by stage, and kind of compute.
using Factors = std::map<std::pair<int, std::string_view>, double>;

Factors rankFactorsOf(std::span<const ReplayStep> steps) {
  Factors recordedNs, idealNs;
  for (const ReplayStep& step : steps) {
    for (const ReplayOp& op : step.ops()) {
      if (op.kind.empty()) continue;
      recordedNs[{op.rank, op.kind}] += op.recordedNs;
      idealNs[{op.rank, op.kind}] += op.idealNs;
    }
  }
  for (auto& [key, value] : recordedNs) value = idealNs[key] > 0 ? value / idealNs[key] : 1;
  return recordedNs;
}

Factors stageFactorsOf(const Factors& rankFactors, std::span<const ReplayRank> ranks) {
  std::map<Factors::key_type, std::vector<double>> members;
  for (const auto& [key, factor] : rankFactors)
    members[{ranks[key.first].stage, key.second}].push_back(factor);
  Factors factors;
  for (const auto& [key, values] : members) factors[key] = typicalOf(values);
  return factors;
}

/// Between a microbatch's forward and backward, each against its rank's usual time.
double forwardBackwardCorrelation(std::span<const ReplayStep> steps, const Factors& rankFactors) {
  double product = 0, forwardSquares = 0, backwardSquares = 0;
  for (const ReplayStep& step : steps) {
    std::map<std::pair<int, int>, std::array<double, 2>> excessNs;
    for (const ReplayOp& op : step.ops())
      if (op.kind == "forward" || op.kind == "backward")
        excessNs[{op.rank, op.microbatch}][op.kind == "forward" ? 0 : 1] +=
            op.recordedNs - op.idealNs * rankFactors.at({op.rank, op.kind});
    for (const auto& [key, excess] : excessNs) {
      product += excess[0] * excess[1];
      forwardSquares += excess[0] * excess[0];
      backwardSquares += excess[1] * excess[1];
    }
  }
  return product > 0 ? product / std::sqrt(forwardSquares * backwardSquares) : 0;
}

/// The index of the rank for whose compute `excessNs` adds up to most.
int worstRank(std::span<const ReplayStep> steps, std::size_t ranks,
              const std::function<double(const ReplayOp&)>& excessNs) {
  std::vector<double> totalsNs(ranks);
  for (const ReplayStep& step : steps)
    for (const ReplayOp& op : step.ops())
      if (!op.kind.empty()) totalsNs[op.rank] += excessNs(op);
  return static_cast<int>(std::ranges::max_element(totalsNs) - totalsNs.begin());
}

template <class Result, class Visit>
void forEachNumber(Result& result, const Visit& visit) {
  visit("straggler.slowdown", result.slowdown);
  visit("straggler.rank", result.rank);
  visit("straggler.stage", result.stage);
  visit("straggler.stage_share", result.stageShare);
  visit("straggler.rank_share", result.rankShare);
  visit("straggler.variation_share", result.variationShare);
  visit("straggler.communication_share", result.communicationShare);
  visit("straggler.steps", result.steps);
}

}  // namespace

std::optional<Stragglers> blameStragglers(std::span<const ReplayStep> steps,
                                          std::span<const ReplayRank> ranks) {
  const Factors rankFactors = rankFactorsOf(steps), stageFactors = stageFactorsOf(rankFactors, ranks);
  const auto asItsStage = [&](const ReplayOp& op) {
    return op.idealNs * (op.kind.empty() ? 1 : stageFactors.at({ranks[op.rank].stage, op.kind}));
  };
  const auto asItsRank = [&](const ReplayOp& op) {
    return op.idealNs * (op.kind.empty() ? 1 : rankFactors.at({op.rank, op.kind}));
  };
  // Each replay lets one more kind of unevenness back in.
  const std::array<std::function<double(const ReplayOp&)>, 5> replays{
      &ReplayOp::idealNs, asItsStage, asItsRank,
      [](const ReplayOp& op) { return op.kind.empty() ? op.idealNs : op.recordedNs; }, &ReplayOp::recordedNs};
  std::array<double, replays.size()> totalsNs{};
  Stragglers result;
  for (const ReplayStep& step : steps) {
    if (!step.lengthNs(replays.front())) continue;
    ++result.steps;
    for (std::size_t index = 0; index < replays.size(); ++index)
      totalsNs[index] += step.lengthNs(replays[index]).value_or(0);
  }
  if (rankFactors.empty() || totalsNs.front() <= 0) return std::nullopt;

  result.slowdown = totalsNs.back() / totalsNs.front();
  result.cause = "none";
  if (result.slowdown < kNotableSlowdown) return result;
  const std::array shares{&result.stageShare, &result.rankShare, &result.variationShare,
                          &result.communicationShare};
  for (std::size_t index = 0; index < shares.size(); ++index)
    *shares[index] = (totalsNs[index + 1] - totalsNs[index]) / (totalsNs.back() - totalsNs.front());

  const double* largest = *std::ranges::max_element(shares, {}, [](const double* share) { return *share; });
  if (largest == &result.stageShare) {
    result.cause = "stage";
    result.stage =
        ranks[worstRank(steps, ranks.size(), [&](const ReplayOp& op) { return asItsStage(op) - op.idealNs; })]
            .stage;
  } else if (largest == &result.rankShare) {
    result.cause = "rank";
    result.rank = ranks[worstRank(steps, ranks.size(), [&](const ReplayOp& op) {
                    return asItsRank(op) - asItsStage(op);
                  })].rank;
  } else if (largest == &result.variationShare) {
    result.cause =
        forwardBackwardCorrelation(steps, rankFactors) >= kSequenceCorrelation ? "sequence" : "noise";
  } else {
    result.cause = "communication";
  }
  return result;
}

void writeStragglers(RunWriter& writer, const Stragglers& stragglers) {
  writer.setMetadata("straggler.cause", stragglers.cause);
  forEachNumber(stragglers,
                [&](const char* key, auto value) { writer.setMetadata(key, fmt::format("{}", value)); });
}

std::optional<Stragglers> stragglersOf(const RunReader& run) {
  std::map<std::string, std::string> metadata = run.metadata();
  Stragglers stragglers{.cause = metadata["straggler.cause"]};
  if (stragglers.cause.empty()) return std::nullopt;
  forEachNumber(stragglers, [&](const char* key, auto& value) {
    const std::string& text = metadata[key];
    std::from_chars(text.data(), text.data() + text.size(), value);
  });
  return stragglers;
}

}  // namespace weft

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "views/scene/step_chart.h"

namespace weft {
namespace {

std::int64_t strideFor(std::size_t steps, int ranks) {
  constexpr std::size_t kMostRankSteps = 32768, kFewestDetails = 32, kMostDetails = 1024;
  const std::size_t details = std::clamp(kMostRankSteps / std::max(ranks, 1), kFewestDetails, kMostDetails);
  return static_cast<std::int64_t>(std::bit_ceil((steps + details - 1) / details));
}

void addIdle(const RunReader& run, const std::string& steps, StepHistory& history) {
  // Time whose records were lost is not known to be idle.
  const SqlResult idle = run.query(fmt::format(
      "SELECT step, total(idle_ns) / total(idle_ns + compute_ns) FROM rank_steps JOIN steps s USING (step) "
      "WHERE step IN ({}) GROUP BY step HAVING total(compute_ns) > 0 AND NOT EXISTS "
      "(SELECT 1 FROM lost_records l WHERE l.start_ns < s.end_ns AND l.end_ns > s.start_ns)",
      steps));
  for (const std::vector<SqlValue>& row : idle.rows) {
    const auto* step = std::get_if<std::int64_t>(&row[0]);
    const auto* share = std::get_if<double>(&row[1]);
    if (step != nullptr && share != nullptr) history.details[*step].idleFraction = *share;
  }
}

void addMix(const RunReader& run, const std::string& steps, StepHistory& history) {
  const SqlResult loads =
      run.query(fmt::format("SELECT part, step, total(cost) FROM loads WHERE step IN ({}) GROUP BY step, "
                            "part HAVING total(cost) > 0 "
                            "ORDER BY part <> 'llm', part",
                            steps));
  for (const std::vector<SqlValue>& row : loads.rows) {
    const auto* part = std::get_if<std::string>(&row[0]);
    const auto* step = std::get_if<std::int64_t>(&row[1]);
    if (part == nullptr || step == nullptr) continue;
    if (history.parts.empty() || history.parts.back() != *part) history.parts.push_back(*part);
    std::vector<double>& shares = history.details[*step].shares;
    shares.resize(history.parts.size());
    shares.back() = std::get<double>(row[2]);
  }
  for (auto& [step, detail] : history.details) {
    const double total = std::accumulate(detail.shares.begin(), detail.shares.end(), 0.0);
    if (!detail.shares.empty()) detail.shares.resize(history.parts.size());
    for (double& share : detail.shares) share /= total;
  }
}

}  // namespace

StepHistory stepHistoryOf(const RunReader& run, StepRange range) {
  StepHistory history;
  run.snapshot([&] {
    history.steps = run.steps(range);
    history.stride = strideFor(history.steps.size(), run.info().ranks);
    std::vector<std::int64_t> detailed;
    for (std::int64_t index = 0; index < std::ssize(history.steps); index += history.stride)
      detailed.push_back(history.steps[index].step);
    const std::string list = fmt::to_string(fmt::join(detailed, ","));
    addIdle(run, list, history);
    addMix(run, list, history);
  });
  return history;
}

}  // namespace weft

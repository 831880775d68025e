// Finds the valid layouts nearest to a broken one.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/job/job_file.h"
#include "engine/job/layout_faults.h"
#include "engine/job/rules.h"

namespace weft {
namespace {

constexpr std::size_t kSuggestions = 3, kSearchBudget = 400;

/// Repairs one fault after another, breadth first, so that the fewest changes are found first.
std::vector<Layout> validLayoutsNear(const Job& job) {
  std::vector<Layout> queue{job.layout}, valid;
  for (std::size_t next = 0; next < queue.size() && valid.size() < 4 * kSuggestions; ++next) {
    std::vector<LayoutFault> faults = layoutFaults(job, queue[next]);
    if (faults.empty()) {
      valid.push_back(queue[next]);
      continue;
    }
    for (Layout& repaired : faults.front().repairs)
      if (queue.size() < kSearchBudget && std::ranges::count(queue, repaired) == 0)
        queue.push_back(std::move(repaired));
  }
  if (valid.empty()) valid.emplace_back();  // One rank fits every model.
  return valid;
}

std::vector<std::vector<std::string>> nearestFixes(const Job& job) {
  struct Candidate {
    std::vector<std::string> changes;
    double rankDistance = 0;
  };
  const Layout& asked = job.layout;
  const double askedRanks = std::max(1.0, 1.0 * asked.dp * asked.tp * asked.pp * asked.cp);
  std::vector<Candidate> candidates;
  Job fixed = job;
  for (const Layout& layout : validLayoutsNear(job)) {
    fixed.layout = layout;
    candidates.push_back({changesBetween(job, fixed), std::abs(layout.llmRanks() - askedRanks)});
  }
  std::ranges::stable_sort(candidates, {},
                           [](const Candidate& c) { return std::pair(c.changes.size(), c.rankDistance); });
  std::vector<std::vector<std::string>> fixes;
  for (Candidate& candidate : candidates)
    if (fixes.size() < kSuggestions) fixes.push_back(std::move(candidate.changes));
  return fixes;
}

std::string asArguments(const std::vector<std::string>& changes) {
  std::vector<std::string> arguments;
  arguments.reserve(changes.size());
  for (const std::string& change : changes)
    arguments.push_back(
        fmt::format("--set {0}{1}{0}", change.find('[') == std::string::npos ? "" : "'", change));
  return fmt::format("{}", fmt::join(arguments, " "));
}

}  // namespace

std::vector<BrokenRule> brokenLayoutRules(const Job& job) {
  std::vector<LayoutFault> faults = layoutFaults(job, job.layout);
  if (faults.empty()) return {};
  const std::vector<std::vector<std::string>> fixes = nearestFixes(job);
  std::vector<std::string> options(fixes.size());
  std::ranges::transform(fixes, options.begin(), asArguments);
  std::vector<BrokenRule> broken;
  broken.reserve(faults.size());
  for (LayoutFault& fault : faults)
    broken.push_back({std::move(fault.keys),
                      fmt::format("{} Nearest valid layouts: {}", fault.message, fmt::join(options, ", or ")),
                      fixes});
  return broken;
}

std::vector<JobProblem> layoutProblems(const Job& job) {
  std::vector<JobProblem> problems;
  for (BrokenRule& rule : brokenLayoutRules(job))
    problems.push_back(
        {.key = rule.keys.front(), .message = std::move(rule.message), .fixes = std::move(rule.fixes)});
  return problems;
}

}  // namespace weft

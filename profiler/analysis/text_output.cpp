#include <fmt/format.h>

#include <algorithm>

#include "profiler/analysis/comparison.h"
#include "profiler/analysis/summary.h"
#include "profiler/analysis/units.h"

namespace weft {
namespace {

constexpr std::size_t kRanksListed = 16;

template <class Value>
std::string orDash(const std::optional<Value>& value, std::string (*text)(double)) {
  return value ? text(static_cast<double>(*value)) : "-";
}

std::string lossText(double loss) { return fmt::format("{:.4f}", loss); }

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// Work, then idle time by cause.
std::vector<std::pair<std::string, double>> sharesOf(const TimeSplit& split) {
  std::vector<std::pair<std::string, double>> shares(split.workNs.begin(), split.workNs.end());
  const auto firstIdle = std::ssize(shares);
  for (int index = 0; index < kIdleCauseCount; ++index) {
    const auto cause = static_cast<IdleCause>(index);
    if (split.idle(cause) > 0)
      shares.emplace_back(fmt::format("idle: {}", describe(cause)), split.idle(cause));
  }
  const auto longer = [](const auto& a, const auto& b) { return a.second > b.second; };
  std::sort(shares.begin(), shares.begin() + firstIdle, longer);
  std::sort(shares.begin() + firstIdle, shares.end(), longer);
  return shares;
}

std::string headOf(const Summary& summary) {
  const RunInfo& info = summary.info;
  std::string text =
      fmt::format("{}{}{} run, {}, {}, {}", info.label, info.label.empty() ? "" : ": ", toString(info.origin),
                  toString(info.state), counted(info.ranks, "rank"), counted(summary.steps, "step"));
  if (summary.firstStep && summary.lastStep)
    text += fmt::format(" ({}-{})", *summary.firstStep, *summary.lastStep);
  text += '\n';
  if (!info.message.empty()) text += info.message + '\n';
  if (!info.parent.empty()) text += fmt::format("Relaunched from {}\n", info.parent);
  if (info.lostRecords > 0) text += "Some records were lost; the view lost_records says which.\n";
  return text;
}

std::string ranksOf(const Summary& summary) {
  std::vector<RankSummary> ranks = summary.perRank;
  std::string text = "\nPer rank, over the whole run\n";
  if (ranks.size() > kRanksListed) {
    std::ranges::stable_sort(ranks, std::greater(), &RankSummary::computeNs);
    ranks.erase(ranks.begin() + kRanksListed / 2, ranks.end() - kRanksListed / 2);
    text = "\nThe busiest and the least busy ranks, over the whole run (--json lists all)\n";
  }
  constexpr std::string_view kLine = "  {:>6} {:>10} {:>10} {:>10}\n";
  text += fmt::format(kLine, "rank", "span", "compute", "idle");
  for (const RankSummary& rank : ranks)
    text += fmt::format(kLine, rank.rank, orDash(rank.spanNs, durationText),
                        orDash(rank.computeNs, durationText), orDash(rank.idleNs, durationText));
  return text;
}

std::string findingsText(const std::vector<Finding>& findings) {
  std::string text = findings.empty() ? "\nNo findings.\n" : "\nFindings\n";
  int number = 0;
  for (const Finding& finding : findings) {
    text += fmt::format("  {}. {}: {} a step ({})\n     {}\n     {}\n", ++number, finding.title,
                        durationText(static_cast<double>(finding.lostNs)), percentText(finding.lostFraction),
                        finding.evidence, finding.advice);
    if (!finding.set.empty())
      text += fmt::format("     Try: --set '{}'\n", fmt::join(finding.set, "' --set '"));
  }
  return text;
}

/// Text from a run file must not steer the terminal.
std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return (c < ' ' && c != '\n' && c != '\t') || c == 0x7F; }, '?');
  return text;
}

}  // namespace

std::string toText(const Summary& summary) {
  std::string text = headOf(summary);
  if (summary.steps == 0) return printable(text + "No step has finished.\n");
  text += fmt::format(
      "\n  Step        {} (median, without warm-up)\n  Throughput  {} tokens/s\n  Idle        {}\n"
      "  Loss        {} to {}\n",
      orDash(summary.stepNs, durationText), orDash(summary.tokensPerS, countText),
      orDash(summary.idleFraction, percentText), orDash(summary.firstLoss, lossText),
      orDash(summary.lastLoss, lossText));
  text += "\nWhere a mean step goes\n";
  for (const auto& [name, durNs] : sharesOf(summary.breakdown.mean))
    text += fmt::format("  {:<34} {:>10} {:>7}\n", name, durationText(durNs),
                        percentText(durNs / summary.breakdown.stepNs));
  return printable(text + ranksOf(summary) + findingsText(summary.findings));
}

std::string headline(const Comparison& comparison) {
  if (comparison.verdict == Verdict::TooFewSteps) return "Too few steps to tell";
  const std::string speed =
      fmt::format("{:.2f}× as fast (noise ±{})", comparison.speedup, percentText(comparison.noise));
  if (comparison.verdict == Verdict::WithinNoise) return "No clear difference: " + speed;
  return comparison.verdict == Verdict::Slower ? "Slower: " + speed : speed;
}

std::string toText(const Comparison& comparison) {
  const ComparedRun &before = comparison.before, &after = comparison.after;
  std::string text =
      fmt::format("Before: {} ({})\nAfter:  {} ({})\n{}\n", before.label, toString(before.origin),
                  after.label, toString(after.origin), headline(comparison));
  for (const std::string& warning : comparison.warnings) text += fmt::format("Warning: {}\n", warning);
  if (before.breakdown.steps == 0 || after.breakdown.steps == 0) return printable(text);

  const auto line = [&text](std::string_view name, std::string_view first, std::string_view second) {
    text += fmt::format("  {:<34} {:>14} {:>14}\n", name, first, second);
  };
  text += '\n';
  line("", "before", "after");
  for (const SettingChange& change : comparison.changes) line(change.key, change.before, change.after);
  line("median step", durationText(static_cast<double>(before.stepNs)),
       durationText(static_cast<double>(after.stepNs)));
  line("tokens/s", countText(before.tokensPerS), countText(after.tokensPerS));
  line("idle", percentText(before.idleFraction), percentText(after.idleFraction));
  std::map<std::string, std::pair<double, double>> shares;
  for (const auto& [name, durNs] : sharesOf(before.breakdown.mean)) shares[name].first = durNs;
  for (const auto& [name, durNs] : sharesOf(after.breakdown.mean)) shares[name].second = durNs;
  for (const auto& [name, both] : shares) line(name, durationText(both.first), durationText(both.second));
  return printable(text);
}

}  // namespace weft

#include "views/report/report_source.h"

#include <fmt/core.h>

#include <algorithm>

#include "views/scene/figures.h"

namespace weft {
namespace {

constexpr std::size_t kMostProblems = 30, kMostNotes = 50;

using TextFilter = std::function<std::string(std::string_view)>;

/// A reader applies it to all that it returns, which is before any chart can cut or wrap a name.
TextFilter filterFor(const std::filesystem::path& runFile, const ReportOptions& options) {
  std::vector<std::string> hosts;
  for (const std::filesystem::path& file : {runFile, options.baseline}) {
    if (!options.hideHosts || file.empty()) continue;
    const RunReader run(file);
    for (TrackRow& track : run.tracks()) hosts.push_back(std::move(track.host));
    for (FactRow& fact : run.facts())
      if (fact.key == "host") hosts.push_back(std::move(fact.value));
  }
  return [hider = HostHider(hosts), hideHosts = options.hideHosts,
          hidePaths = options.hideSamples](std::string_view text) {
    const std::string rest = hidePaths ? withoutPaths(text) : std::string(text);
    return hideHosts ? hider(rest) : rest;
  };
}

void keepRanks(Summary& summary, const Selection& chosen) {
  std::erase_if(summary.perRank, [&](const RankSummary& rank) { return !chosen.includesRank(rank.rank); });
  Breakdown& breakdown = summary.breakdown;
  double count = 0;
  for (int rank = 0; rank < std::ssize(breakdown.ranks); ++rank) {
    TimeSplit& split = breakdown.ranks[rank];
    if (!chosen.includesRank(rank)) split = {};
    if (split.totalWorkNs() + split.totalIdleNs() > 0) ++count;
  }
  breakdown.mean = {};
  if (count == 0) return summary.idleFraction.reset();
  for (const TimeSplit& split : breakdown.ranks) {
    for (const auto& [name, ns] : split.workNs) breakdown.mean.workNs[name] += ns / count;
    for (std::size_t cause = 0; cause < split.idleNs.size(); ++cause)
      breakdown.mean.idleNs.at(cause) += split.idleNs.at(cause) / count;
  }
  if (summary.idleFraction) summary.idleFraction = breakdown.idleFraction();
}

void placeOnAxis(ReportSource& source) {
  const RunOutline& outline = *source.outline;
  const Domain domain = outline.domain();
  source.whole = domain.whole;
  source.focus = domain.latest;
  if (source.options.steps) {
    source.whole = source.focus = *outline.windowOf(*source.options.steps);
  } else if (!source.summary.findings.empty() && outline.info.state != RunState::Failed) {
    const std::int64_t typical = source.summary.findings.front().step;
    source.focus = outline.windowOf({typical, typical}).value_or(domain.latest);
  }
}

void compare(ReportSource& source, const TextFilter& filter) {
  Comparison comparison = compareRuns(*source.baseline, source.run, source.options.steps);
  source.baselineName = filter(source.baseline->path().filename().string());
  // These can hold the files' names, which no reader has filtered.
  for (ComparedRun* side : {&comparison.before, &comparison.after}) side->label = filter(side->label);
  for (std::string& warning : comparison.warnings) warning = filter(warning);
  if (source.options.hideSamples)
    for (SettingChange& change : comparison.changes)
      if (isPathKey(change.key)) change.before = change.after = kHiddenPath;
  source.differences = differencesOf(*source.baseline, source.run, comparison);
  source.comparison = std::move(comparison);
}

void addRemarks(ReportSource& source, const TextFilter& filter) {
  const Selection chosen{.ranks = source.options.ranks};
  const auto isElsewhere = [&](int rank) { return rank >= 0 && !chosen.includesRank(rank); };
  source.problems = source.run.logs();
  std::erase_if(source.problems,
                [&](const LogRow& row) { return row.level == "info" || isElsewhere(row.rank); });
  if (source.problems.size() > kMostProblems)
    source.problems.erase(source.problems.begin(), source.problems.end() - kMostProblems);
  try {
    source.notes = readNotes(source.run);
  } catch (const std::invalid_argument& damage) {
    source.summary.info.warnings.push_back(filter(damage.what()));
  }
  std::erase_if(source.notes, [&](const Note& note) {
    return isElsewhere(note.rank) || source.outline->onAxis(note.endNs) < source.whole.low ||
           source.outline->onAxis(note.startNs) > source.whole.high;
  });
  source.notes.resize(std::min(source.notes.size(), kMostNotes));
  for (Note& note : source.notes) note.text = filter(note.text);
}

/// Free text can quote a sample in any way, so it goes whole.
void dropFreeText(RunInfo& info) {
  if (!info.message.empty()) info.message = "The reason is left out, since it may name samples.";
  info.jobText.clear();
  info.jobPath.clear();
  info.parent.clear();
  info.overrides.clear();
  for (auto& [key, value] : info.settings)
    if (isPathKey(key)) value = kHiddenPath;
}

void fill(ReportSource& source, const TextFilter& filter) {
  source.name = filter(source.run.path().filename().string());
  source.outline = outlineOf(source.run);
  const RunOutline& outline = *source.outline;
  const ReportOptions& options = source.options = narrowedTo(outline, source.options);
  source.ranks = options.ranks.empty() ? outline.info.rankIds : options.ranks;
  if (!outline.steps.empty()) source.steps = options.steps.value_or(steadySteps(outline.steps));
  source.summary = options.steps ? summarizeSteps(source.run, *options.steps) : summarize(source.run);
  if (!options.ranks.empty()) keepRanks(source.summary, {.ranks = options.ranks});
  placeOnAxis(source);
  if (source.baseline != nullptr) compare(source, filter);
  if (options.hideSamples)
    dropFreeText(source.summary.info);
  else
    addRemarks(source, filter);
}

}  // namespace

std::string ReportSource::placeText(int rank) const {
  const auto track = std::ranges::lower_bound(outline->tracks, rank, {}, &TrackRow::rank);
  const auto hosted = std::find_if(track, outline->tracks.end(), [&](const TrackRow& one) {
    return one.rank != rank || !one.host.empty();
  });
  std::string text = hosted != outline->tracks.end() && hosted->rank == rank ? shortName(hosted->host) : "";
  if (text.starts_with("host of rank ")) text.clear();
  if (rank < std::ssize(outline->stages) && outline->stages[rank] >= 0)
    text += fmt::format("{}stage {}", text.empty() ? "" : ", ", outline->stages[rank]);
  return text;
}

ReportOptions narrowedTo(const RunOutline& outline, ReportOptions options) {
  if (options.steps) {
    const auto first = std::ranges::lower_bound(outline.steps, options.steps->first, {}, &StepRow::step);
    const auto end = std::ranges::upper_bound(outline.steps, options.steps->last, {}, &StepRow::step);
    if (first >= end)
      throw std::invalid_argument(
          "The run has none of the steps asked for. " +
          (outline.steps.empty()
               ? "It finished no step, so leave the range out."
               : "Choose from " + stepsText({outline.steps.front().step, outline.steps.back().step}) + "."));
    options.steps = StepRange{first->step, std::prev(end)->step};
  }
  if (options.ranks.empty()) return options;
  std::ranges::sort(options.ranks);
  const std::vector<int>& all = outline.info.rankIds;
  std::vector<int> ranks;
  std::ranges::set_intersection(options.ranks, all, std::back_inserter(ranks));
  if (ranks.empty())
    throw std::invalid_argument(
        "The run has none of the ranks asked for. " +
        (all.empty() ? "It recorded no rank." : "Choose from " + ranksText(all) + "."));
  options.ranks = ranks == all ? std::vector<int>() : ranks;
  return options;
}

void readForReport(const std::filesystem::path& runFile, const ReportOptions& options,
                   const std::function<void(const ReportSource&)>& use) {
  const TextFilter filter = filterFor(runFile, options);
  const RunReader run(runFile, filter);
  std::optional<RunReader> baseline;
  if (!options.baseline.empty()) baseline.emplace(options.baseline, filter);
  run.snapshot([&] {
    ReportSource source{run, baseline ? &*baseline : nullptr, options};
    fill(source, filter);
    use(source);
  });
}

}  // namespace weft

#include "views/scene/timeline/details.h"

#include <fmt/core.h>

#include "views/scene/figures.h"
#include "views/scene/text.h"
#include "views/scene/timeline/picture.h"

namespace weft {
namespace {

constexpr std::size_t kMostLines = 500;
constexpr float kWidestValue = 12000;

std::string lengthText(std::int64_t ns) { return durationText(static_cast<double>(ns)); }

std::string titleOf(const std::string& name, const std::string& category) {
  return category == "idle" ? fmt::format("Idle: {}", describe(idleCauseNamed(name)))
                            : elided(name, kWidestValue);
}

/// What the rank that was waited for did as the wait neared its end.
std::optional<SpanRow> awaitedWork(const RunReader& run, const RankTree& tree, const SpanRow& idle) {
  const std::vector<TrackId> tracks = tree.summaryTracksOf(idle.peer);
  const std::int64_t timeNs = idle.startNs + idle.durNs - idle.durNs / 8;
  for (SpanRow& span : run.spans(idle.peer, timeNs, timeNs + 1, 64))
    if (std::ranges::count(tracks, span.track) > 0 && !span.category.ends_with("annotation"))
      return std::move(span);
  return std::nullopt;
}

std::string_view relationOf(LinkKind kind, bool outgoing) {
  switch (kind) {
    case LinkKind::Launch: return outgoing ? "Launches" : "Launched by";
    case LinkKind::Message: return outgoing ? "Received by" : "Sent by";
    case LinkKind::Collective: return outgoing ? "Also in it" : "Last to arrive";
    default: return outgoing ? "Leads to" : "Comes from";
  }
}

}  // namespace

std::string groupedDigits(std::int64_t number) {
  std::string text = std::to_string(number);
  for (auto at = std::ssize(text) - 3; at > (number < 0 ? 1 : 0); at -= 3)
    text.insert(static_cast<std::size_t>(at), ",");
  return text;
}

TimelineDetails spanDetails(const RunReader& run, const RankTree& tree, const SpanRow& span) {
  TimelineDetails::Table facts{{"Field", "Value"}}, more{{"Argument or link", "Value"}};
  const auto add = [&](std::string name, const std::string& value) {
    if (!value.empty()) facts.lines.push_back({{std::move(name), elided(value, kWidestValue)}});
  };
  const auto addNumber = [&](std::string name, std::int64_t value) {
    add(std::move(name), value < 0 ? "" : std::to_string(value));
  };
  const bool idle = span.category == "idle";
  add("Duration", span.instant
                      ? "an instant"
                      : fmt::format("{} ({} ns){}", lengthText(span.durNs), groupedDigits(span.durNs),
                                    span.unfinished ? ", never ended" : ""));
  add("Start", clockText(tree.outline().onAxis(span.startNs), 1));
  const std::string where = tree.whereIs(span.rank);
  add("Rank", fmt::format("{}{}", span.rank, where.empty() ? "" : " (" + where + ")"));
  if (const TrackRow* track = tree.track(span.rank, span.track); track != nullptr && !idle)
    add("Track", track->name);
  if (!idle) add("Category", span.category);
  addNumber("Step", span.step);
  addNumber("Microbatch", span.microbatch);
  addNumber("Model part", span.part);
  add("Traffic", span.traffic);
  if (span.bytes >= 0)
    add("Bytes",
        fmt::format("{} ({})", bytesText(static_cast<double>(span.bytes)), groupedDigits(span.bytes)));
  addNumber(idle ? "Waited for rank" : "Peer", span.peer);
  if (span.communicator > 0) addNumber("Communicator", span.communicator);
  addNumber("Sequence", span.sequence);
  addNumber("Correlation", span.correlation);
  add("start_ns", std::to_string(span.startNs));

  if (const auto work = idle && span.peer >= 0 ? awaitedWork(run, tree, span) : std::nullopt)
    more.lines.push_back(
        {{"Meanwhile", fmt::format("rank {}: {}", work->rank, shortName(work->name))}, SpanPlace::of(*work)});
  for (const auto& [key, value] : SpanFinder(run).argumentsOf(span))
    if (more.lines.size() < kMostLines) more.lines.push_back({{shortName(key), elided(value, kWidestValue)}});
  return {titleOf(span.name, span.category), {std::move(facts), std::move(more)}};
}

void addLinkDetails(TimelineDetails& details, const SpanRow& span, const std::vector<SpanLink>& links) {
  std::vector<TimelineDetails::Line> lines;
  std::set<SpanPlace> listed{SpanPlace::of(span)};
  for (const bool outgoing : {false, true}) {
    for (const SpanLink& link : links) {
      const SpanRow& other = outgoing ? link.to : link.from;
      if (lines.size() >= kMostLines || !listed.insert(SpanPlace::of(other)).second) continue;
      const std::string rank = link.kind == LinkKind::Launch ? "" : fmt::format("rank {}: ", other.rank);
      lines.push_back({{std::string(relationOf(link.kind, outgoing)), rank + shortName(other.name)},
                       SpanPlace::of(other)});
    }
  }
  // A launch's few links go before its arguments, and a collective's many after them.
  std::vector<TimelineDetails::Line>& into = details.tables.back().lines;
  const auto middle = lines.begin() + std::min<std::ptrdiff_t>(std::ssize(lines), 3);
  into.insert(into.begin(), lines.begin(), middle);
  into.insert(into.end(), middle, lines.end());
}

std::string rangeHeading(const RankTree& tree, TimeRange time, const std::vector<int>& ranks) {
  return fmt::format("{} from {}, {}", lengthText(time.durNs()),
                     clockText(tree.outline().onAxis(time.startNs), static_cast<double>(time.durNs()) / 100),
                     ranks.empty() ? "all ranks" : ranksText(ranks));
}

TimelineDetails rangeDetails(const RankTree& tree, TimeRange time, const std::vector<int>& ranks,
                             const std::vector<SpanTotal>& totals) {
  TimelineDetails::Table table{{"Name", "In range", "Share", "Count", "Mean", "Longest", "Category"}};
  const double wholeNs =
      static_cast<double>(time.durNs()) * static_cast<double>((ranks.empty() ? tree.ranks() : ranks).size());
  for (const SpanTotal& total : std::span(totals).first(std::min(totals.size(), kMostLines)))
    table.lines.push_back(
        {{titleOf(total.name, total.category), lengthText(total.insideNs),
          percentText(static_cast<double>(total.insideNs) / wholeNs), groupedDigits(total.count),
          durationText(static_cast<double>(total.wholeNs) / static_cast<double>(total.count)),
          lengthText(total.longestNs), shortName(total.category)},
         total.longest,
         {static_cast<double>(total.insideNs), static_cast<double>(total.insideNs),
          static_cast<double>(total.count),
          static_cast<double>(total.wholeNs) / static_cast<double>(total.count),
          static_cast<double>(total.longestNs)}});
  std::string heading = rangeHeading(tree, time, ranks);
  if (totals.size() > kMostLines)
    heading += fmt::format(" (the top {} of {} names)", kMostLines, groupedDigits(std::ssize(totals)));
  if (totals.empty()) heading += ": no spans";
  return {std::move(heading), {std::move(table)}};
}

}  // namespace weft

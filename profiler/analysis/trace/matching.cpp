#include "profiler/analysis/trace/matching.h"

namespace weft {
namespace {

constexpr std::int64_t kClockToleranceNs = 50'000;
constexpr double kShareThatMustFit = 0.8;

struct SeriesKey {
  enum class Kind : std::uint8_t { Message, Numbered, Ordered } kind = Kind::Ordered;
  std::int64_t communicator = -1;
  std::string_view operation;
  int from = -1, to = -1;
  auto operator<=>(const SeriesKey&) const = default;
};

SeriesKey keyOf(int rank, const Exchange& exchange) {
  if (exchange.peer >= 0 && exchange.operation == "send")
    return {SeriesKey::Kind::Message, exchange.communicator, {}, rank, exchange.peer};
  if (exchange.peer >= 0 && exchange.operation == "recv")
    return {SeriesKey::Kind::Message, exchange.communicator, {}, exchange.peer, rank};
  const bool numbered = exchange.communicator >= 0 && exchange.sequence >= 0;
  return {numbered ? SeriesKey::Kind::Numbered : SeriesKey::Kind::Ordered, exchange.communicator,
          exchange.operation};
}

/// No rank can be done before the last has come.
bool fitsInTime(const Match& match) {
  const std::int64_t lastNs = match.lastToArrive().second->startNs;
  return std::ranges::all_of(
      match.parts, [&](const auto& part) { return part.second->endNs + kClockToleranceNs >= lastNs; });
}

}  // namespace

std::vector<MatchSeries> proposeMatches(Trace& trace, bool allRanksPresent) {
  std::map<SeriesKey, std::map<int, std::vector<Exchange*>>> lists;
  for (int index = 0; index < std::ssize(trace.ranks); ++index)
    for (Exchange& exchange : trace.ranks[index].exchanges)
      lists[keyOf(trace.ranks[index].rank, exchange)][index].push_back(&exchange);

  std::vector<MatchSeries> proposed;
  for (const auto& [key, ranks] : lists) {
    const bool numbered = key.kind == SeriesKey::Kind::Numbered,
               ordered = key.kind == SeriesKey::Kind::Ordered;
    const std::size_t count = ranks.begin()->second.size();
    const bool sameCounts =
        std::ranges::all_of(ranks, [count](const auto& rank) { return rank.second.size() == count; });
    if ((!numbered && !sameCounts) || (ordered && key.communicator < 0 && !allRanksPresent)) continue;
    std::map<std::int64_t, Match> matches;
    for (const auto& [index, exchanges] : ranks) {
      for (std::int64_t order = 0; order < std::ssize(exchanges); ++order) {
        auto& parts = matches[numbered ? exchanges[order]->sequence : order].parts;
        if (parts.empty() || parts.back().first != index) parts.emplace_back(index, exchanges[order]);
      }
    }
    MatchSeries series{.guessed = ordered};
    for (auto& [number, match] : matches)
      if (match.parts.size() > 1) series.matches.push_back(std::move(match));
    if (!series.matches.empty()) proposed.push_back(std::move(series));
  }
  return proposed;
}

std::vector<Match> confirmMatches(std::vector<MatchSeries> proposed) {
  std::vector<Match> confirmed;
  for (MatchSeries& series : proposed) {
    const auto fitting = static_cast<double>(std::ranges::count_if(series.matches, fitsInTime));
    if (series.guessed && fitting < kShareThatMustFit * static_cast<double>(series.matches.size())) continue;
    for (Match& match : series.matches) {
      for (const auto& [index, exchange] : match.parts) exchange->match = static_cast<int>(confirmed.size());
      confirmed.push_back(std::move(match));
    }
  }
  return confirmed;
}

}  // namespace weft

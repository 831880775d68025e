#include "profiler/analysis/trace/matching.h"

#include "profiler/analysis/trace/scatter.h"

namespace weft {
namespace {

constexpr std::int64_t kClockToleranceNs = 50'000;
constexpr double kShareThatMustFit = 0.8;

struct SeriesKey {
  bool numbered = false;
  std::int64_t communicator = -1;
  std::string_view operation;  ///< Empty for messages.
  int from = -1, to = -1;
  auto operator<=>(const SeriesKey&) const = default;
};

/// One series' exchanges, by index into Trace::ranks.
using Lists = std::map<int, std::vector<Exchange*>>;

std::optional<SeriesKey> keyOf(const Trace& trace, int rank, const Exchange& exchange) {
  const bool numbered = exchange.communicator >= 0 && exchange.sequence >= 0;
  if (!exchange.isMessage()) return SeriesKey{numbered, exchange.communicator, exchange.operation};
  if (exchange.peer < 0) return std::nullopt;
  const bool sends = exchange.operation == "send";
  return SeriesKey{numbered && trace.numbersMessages,
                   exchange.communicator,
                   {},
                   sends ? rank : exchange.peer,
                   sends ? exchange.peer : rank};
}

bool endsTogether(std::string_view operation) {
  return !operation.empty() && operation != "broadcast" && operation != "reduce" && operation != "gather" &&
         operation != "scatter";
}

std::vector<Match> byNumber(const Lists& lists) {
  std::map<std::int64_t, Match> numbered;
  for (const auto& [index, exchanges] : lists) {
    for (Exchange* exchange : exchanges) {
      auto& parts = numbered[exchange->sequence].parts;
      if (parts.empty() || parts.back().first != index) parts.emplace_back(index, exchange);
    }
  }
  std::vector<Match> matches;
  for (auto& [number, match] : numbered)
    if (match.parts.size() > 1) matches.push_back(std::move(match));
  return matches;
}

/// Nothing unless all have equally many.
std::vector<Match> byOrder(const Lists& lists) {
  std::vector<Match> matches(lists.begin()->second.size(), Match{.guessed = true});
  for (const auto& [index, exchanges] : lists) {
    if (exchanges.size() != matches.size()) return {};
    for (std::size_t order = 0; order < matches.size(); ++order)
      matches[order].parts.emplace_back(index, exchanges[order]);
  }
  return matches;
}

/// A missing operation then spoils only its own step.
std::vector<Match> byOrderInEachStep(const Lists& lists) {
  std::map<std::int64_t, Lists> steps;
  for (const auto& [index, exchanges] : lists)
    for (Exchange* exchange : exchanges)
      if (exchange->step >= 0) steps[exchange->step][index].push_back(exchange);
  std::vector<Match> matches;
  for (const auto& [step, own] : steps)
    if (own.size() == lists.size()) std::ranges::move(byOrder(own), std::back_inserter(matches));
  return matches;
}

/// Training repeats itself, so a pairing that is off by a step also gives a steady difference of the ends.
/// Only the jitter of the steps tells it from the true one.
bool beatsEveryShift(const std::vector<Exchange*>& first, const std::vector<Exchange*>& second) {
  constexpr std::int64_t kFewest = 6, kMostCompared = 256, kMargin = 3, kResolutionNs = 1000;
  const std::int64_t count = std::min(std::ssize(first), kMostCompared);
  if (count < kFewest) return false;
  const auto scatterAt = [&](std::int64_t shift) {
    std::vector<std::int64_t> differences;
    for (std::int64_t at = std::max<std::int64_t>(-shift, 0); at < std::min(count, count - shift); ++at)
      differences.push_back(first[at]->endNs - second[at + shift]->endNs);
    return scatterOf(std::move(differences)).scatterNs;
  };
  const std::int64_t ownNs = scatterAt(0) + kResolutionNs;
  for (std::int64_t shift = 1; shift <= count / 2; ++shift)
    if (std::min(scatterAt(shift), scatterAt(-shift)) / kMargin <= ownNs) return false;
  return true;
}

/// No rank can be done before the last has come.
bool fitsInTime(const Match& match) {
  const std::int64_t lastNs = match.lastToArrive().second->startNs;
  return std::ranges::all_of(
      match.parts, [&](const auto& part) { return part.second->endNs + kClockToleranceNs >= lastNs; });
}

}  // namespace

std::vector<MatchSeries> proposeMatches(Trace& trace, bool allRanksPresent) {
  std::map<SeriesKey, Lists> series;
  for (int index = 0; index < std::ssize(trace.ranks); ++index)
    for (Exchange& exchange : trace.ranks[index].exchanges)
      if (const auto key = keyOf(trace, trace.ranks[index].rank, exchange))
        series[*key][index].push_back(&exchange);

  std::vector<MatchSeries> proposed;
  for (const auto& entry : series) {
    const SeriesKey& key = entry.first;
    const Lists& lists = entry.second;
    const bool ofUnknownRanks = key.communicator < 0 && !key.operation.empty() && !allRanksPresent;
    if (lists.size() < 2 || ofUnknownRanks) continue;
    const auto propose = [&](MatchBasis basis, std::vector<Match> matches) {
      if (!matches.empty())
        proposed.push_back({basis, endsTogether(key.operation), lists.size(), std::move(matches)});
    };
    if (key.numbered) {
      propose(MatchBasis::Number, byNumber(lists));
      continue;
    }
    std::vector<Match> inSteps = byOrderInEachStep(lists), overall = byOrder(lists);
    // Without launches, the steps of a device that runs behind are not told apart well enough.
    if (2 * inSteps.size() >= overall.size()) overall.clear();
    const bool backed = inSteps.empty() && !overall.empty() &&
                        std::all_of(std::next(lists.begin()), lists.end(), [&](const auto& other) {
                          return beatsEveryShift(lists.begin()->second, other.second);
                        });
    propose(MatchBasis::BackedOrder, std::move(inSteps));
    propose(backed ? MatchBasis::BackedOrder : MatchBasis::BareOrder, std::move(overall));
  }
  return proposed;
}

std::vector<Match> confirmMatches(std::vector<MatchSeries> proposed) {
  std::vector<Match> confirmed;
  const auto isTaken = [](const auto& part) { return part.second->match >= 0; };
  for (MatchSeries& series : proposed) {
    // A small send is over once it is buffered, so many may not fit without casting doubt on the rest.
    const bool mayBeBuffered = series.basis == MatchBasis::BackedOrder && !series.endsTogether;
    if (series.basis != MatchBasis::Number) {
      const auto all = static_cast<double>(series.matches.size());
      std::erase_if(series.matches, [](const Match& match) { return !fitsInTime(match); });
      if (!mayBeBuffered && static_cast<double>(series.matches.size()) < kShareThatMustFit * all) continue;
    }
    for (Match& match : series.matches) {
      // Whoever is missing may have been the last to come.
      if (match.parts.size() < series.ranks || std::ranges::any_of(match.parts, isTaken)) continue;
      for (const auto& [index, exchange] : match.parts) exchange->match = static_cast<int>(confirmed.size());
      confirmed.push_back(std::move(match));
    }
  }
  return confirmed;
}

}  // namespace weft

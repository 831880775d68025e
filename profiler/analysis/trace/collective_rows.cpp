#include "profiler/analysis/trace/collective_rows.h"

#include <fmt/core.h>

#include "profiler/analysis/match_quality.h"

namespace weft {
namespace {

/// As in nccl-tests: what each rank must send, so that the rate can be set against a link's.
std::int64_t busBytesOf(const Exchange& exchange, std::int64_t size) {
  const std::string_view operation = exchange.operation;
  const bool shared = operation == "all_gather" || operation == "reduce_scatter" || operation == "all_to_all";
  if (exchange.bytes < 0 || (!shared && operation != "all_reduce")) return exchange.bytes;
  if (size < 1) return -1;
  const std::int64_t others = exchange.bytes - exchange.bytes / size;
  return shared ? others : others + std::min(others, std::numeric_limits<std::int64_t>::max() - others);
}

/// Where the bytes went is known for sends and all-to-alls; other collectives are drawn as rings.
void addTransfers(RunWriter& writer, const CollectiveRow& row, const Exchange& exchange,
                  const Communicator* group) {
  if (row.step < 0 || row.busBytes <= 0 || exchange.operation == "recv") return;
  const auto add = [&](int toRank, std::int64_t bytes) {
    if (toRank >= 0 && toRank != row.rank)
      writer.addTransfer({row.step, row.operation, row.rank, toRank, bytes});
  };
  const bool sends = exchange.operation == "send";
  // Without its other ranks, a transfer cannot be told from the wait for them.
  if (row.waitNs >= 0 && row.transferNs > 0)
    writer.addExchange(
        {row.step, row.operation, row.rank, sends ? exchange.peer : -1, 0, row.busBytes, row.transferNs});
  if (sends) {
    add(exchange.peer, row.busBytes);
    return;
  }
  if (group == nullptr || group->size < 2) return;
  const auto position = std::ranges::find(group->ranks, row.rank) - group->ranks.begin();
  if (position == std::ssize(group->ranks)) return;
  if (exchange.operation == "all_to_all")
    for (const int member : group->ranks) add(member, exchange.bytes / group->size);
  else if (const auto next = (position + 1) % group->size; next < std::ssize(group->ranks))
    add(group->ranks[next], row.busBytes);
}

void warnOfUnfinished(RunWriter& writer, const Trace& trace) {
  for (const RankTrace& rank : trace.ranks) {
    const auto stuck = std::ranges::find(rank.exchanges, true, &Exchange::unfinished);
    if (stuck == rank.exchanges.end()) continue;
    writer.addWarning(fmt::format(
        "Rank {} never finished {}{}. The column spans.unfinished marks all such operations.", rank.rank,
        stuck->operation, stuck->sequence >= 0 ? fmt::format(" {}", stuck->sequence) : ""));
    return;
  }
}

}  // namespace

void writeCollectives(RunWriter& writer, const Trace& trace, const std::vector<Match>& matches,
                      const std::vector<StepRow>& steps, bool timed) {
  std::map<std::int64_t, Communicator> groups;
  for (const Communicator& group : writer.reader().communicators()) groups[group.id] = group;
  std::vector<std::pair<int, Exchange*>> lasts;
  lasts.reserve(matches.size());
  for (const Match& match : matches) lasts.push_back(match.lastToArrive());

  for (const RankTrace& rank : trace.ranks) {
    for (const Exchange& exchange : rank.exchanges) {
      CollectiveRow row{.communicator = exchange.communicator,
                        .sequence = exchange.sequence,
                        .rank = rank.rank,
                        .operation = std::string(exchange.operation),
                        .startNs = exchange.startNs,
                        .transferNs = exchange.endNs - exchange.startNs};
      std::int64_t size = 0, placedNs = exchange.startNs;
      if (exchange.match >= 0) {
        const auto& [lastIndex, last] = lasts[exchange.match];
        placedNs = last->startNs;
        row.lastRank = trace.ranks[lastIndex].rank;
        row.waitNs = std::min(last->startNs, exchange.endNs) - exchange.startNs;
        row.transferNs -= row.waitNs;
        if (row.sequence < 0) row.sequence = exchange.match;
        size = std::ssize(matches[exchange.match].parts);
      }
      const auto step = std::ranges::upper_bound(steps, placedNs, {}, &StepRow::endNs);
      if (step != steps.end() && step->startNs <= placedNs && !exchange.unfinished) row.step = step->step;
      if (exchange.unfinished || !timed) row.transferNs = -1;
      const auto found = groups.find(exchange.communicator);
      const Communicator* group = found != groups.end() ? &found->second : nullptr;
      row.busBytes = busBytesOf(exchange, group != nullptr && group->size > 0 ? group->size : size);
      writer.addCollective(row);
      addTransfers(writer, row, exchange, group);
    }
  }
  warnOfUnfinished(writer, trace);
}

void writeMatchQuality(RunWriter& writer, const Trace& trace, const std::vector<Match>& matches) {
  std::map<std::int64_t, int> sizes;
  for (const Communicator& group : writer.reader().communicators()) sizes[group.id] = group.size;
  double allNs = 0, guessedNs = 0, partialNs = 0;
  for (const RankTrace& rank : trace.ranks) {
    for (const Exchange& exchange : rank.exchanges) {
      const auto durNs = static_cast<double>(exchange.endNs - exchange.startNs);
      const Match* match = exchange.match >= 0 ? &matches[exchange.match] : nullptr;
      const int members = exchange.isMessage() ? 2 : sizes[exchange.communicator];
      allNs += durNs;
      if (match != nullptr && match->guessed) guessedNs += durNs;
      if (match != nullptr ? std::ssize(match->parts) < members : members != 1) partialNs += durNs;
    }
  }
  if (allNs == 0) return;
  writer.setMetadata(MatchQuality::kGuessedKey, fmt::format("{}", guessedNs / allNs));
  writer.setMetadata(MatchQuality::kPartialKey, fmt::format("{}", partialNs / allNs));
}

}  // namespace weft

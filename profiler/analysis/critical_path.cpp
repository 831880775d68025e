#include "profiler/analysis/critical_path.h"

namespace weft {

std::vector<CriticalRow> criticalPathOf(const StepRow& step, std::span<const RankAccount> accounts) {
  std::vector<CriticalRow> path;
  if (accounts.empty()) return path;
  int rank = std::ranges::max_element(accounts, {}, [](const RankAccount& one) {
               return one.totals.lastWorkNs;
             })->totals.rank;
  std::size_t crossings = 0;  // At one moment; skewed clocks can make ranks blame each other.
  for (std::int64_t timeNs = step.endNs; timeNs > step.startNs;) {
    const std::vector<IdleRow>& idle = accounts[rank].idle;
    const auto after = std::ranges::lower_bound(idle, timeNs, {}, &IdleRow::startNs);
    const IdleRow* before = after == idle.begin() ? nullptr : &*std::prev(after);
    std::int64_t startNs = before != nullptr ? before->startNs + before->durNs : step.startNs;
    std::string_view activity = "compute";
    if (before != nullptr && startNs >= timeNs) {
      if (before->peer >= 0 && before->cause != IdleCause::Transfer && ++crossings <= accounts.size()) {
        rank = before->peer;
        continue;
      }
      startNs = before->startNs;
      activity = toString(before->cause);
    }
    path.push_back({step.step, rank, startNs, timeNs - startNs, std::string(activity)});
    timeNs = startNs;
    crossings = 0;
  }
  std::ranges::reverse(path);
  return path;
}

void writeAccounts(RunWriter& writer, const StepRow& slice, std::span<const RankAccount> accounts,
                   std::span<const int> rankIds, bool aligned) {
  const auto renumbered = [&rankIds](auto row) {
    row.rank = rankIds[row.rank];
    if constexpr (requires { row.peer; })
      row.peer = row.peer >= 0 && row.peer < std::ssize(rankIds) ? rankIds[row.peer] : -1;
    return row;
  };

  for (const RankAccount& account : accounts) {
    writer.addRankStep(renumbered(account.totals));
    for (const IdleRow& idle : account.idle) writer.addIdle(renumbered(idle));
    for (const TimeRow& time : account.times) writer.addTime(renumbered(time));
    for (ExchangeRow row : account.exposed) {
      for (int* rank : {&row.srcRank, &row.dstRank})
        *rank = *rank >= 0 && *rank < std::ssize(rankIds) ? rankIds[*rank] : -1;
      writer.addExchange(row);
    }
  }
  if (!aligned) return;
  for (const CriticalRow& piece : criticalPathOf(slice, accounts)) writer.addCritical(renumbered(piece));
}

}  // namespace weft

#include "profiler/analysis/exchanges.h"

namespace weft {
namespace {

bool waitsForOwnSend(const SpanInfo& wait) { return wait.name.starts_with("wait send"); }

}  // namespace

ExchangeRow exchangeOf(std::int64_t step, int rank, const SpanInfo& wait) {
  // A trace's transfers are named for their sending end.
  if (wait.traffic == "recv") return {step, "send", wait.peer, rank};
  const bool receives = wait.peer >= 0 && !waitsForOwnSend(wait);
  return {step, std::string(wait.traffic), receives ? wait.peer : rank, receives ? rank : wait.peer};
}

std::vector<ExchangeRow> timedExchangesOf(const StepRow& step, std::span<const RankActivity> ranks,
                                          const Meetings& meetings) {
  std::vector<ExchangeRow> all;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    std::vector<ExchangeRow> own;
    for (const auto& [info, startNs, endNs] : ranks[rank].work()) {
      if (startNs >= step.endNs) break;
      if (info.kind != SpanKind::Wait || info.step != step.step || endNs == kNeverEnded || info.bytes <= 0 ||
          waitsForOwnSend(info))
        continue;
      const Meeting* meeting = meetings.of(info);
      // A late receive with no post of its own may find its bytes already there.
      if (meeting == nullptr || (meeting->lastRank == rank && meeting->lastNs == startNs)) continue;
      const std::int64_t onLinkNs = endNs - meeting->lastNs;
      if (onLinkNs <= 0 || 2 * (endNs - startNs) < onLinkNs) continue;
      ExchangeRow row = exchangeOf(step.step, rank, info);
      row.timedBytes = info.bytes;
      row.timedNs = onLinkNs;
      addExchange(own, row);
    }
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

void addExchange(std::vector<ExchangeRow>& rows, const ExchangeRow& row) {
  const auto same = std::ranges::find_if(rows, [&row](const ExchangeRow& other) {
    return other.srcRank == row.srcRank && other.dstRank == row.dstRank && other.kind == row.kind;
  });
  if (same == rows.end()) return rows.push_back(row);
  same->exposedNs += row.exposedNs;
  same->timedBytes += row.timedBytes;
  same->timedNs += row.timedNs;
}

}  // namespace weft

#include "profiler/analysis/meetings.h"

namespace weft {

Meetings::Meetings(const StepRow& step, std::span<const RankActivity> ranks) {
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    for (const auto& [info, startNs, endNs] : ranks[rank].work()) {
      if (startNs >= step.endNs && info.step > step.step + 1) break;
      if (info.sequence >= 0)
        meetings_[{info.step, info.communicator, info.sequence}].arrivals.try_emplace(rank, startNs);
    }
  }
  for (auto& [key, meeting] : meetings_)
    std::tie(meeting.lastRank, meeting.lastNs) =
        *std::ranges::max_element(meeting.arrivals, {}, [](const auto& arrival) { return arrival.second; });
}

const Meeting* Meetings::of(const SpanInfo& span) const {
  const auto found = meetings_.find({span.step, span.communicator, span.sequence});
  return found != meetings_.end() && found->second.arrivals.size() > 1 ? &found->second : nullptr;
}

std::vector<CollectiveRow> collectivesOf(const StepRow& step, std::span<const RankActivity> ranks,
                                         const Meetings& meetings) {
  constexpr std::string_view kWaitPrefix = "wait ";
  std::vector<CollectiveRow> rows;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    for (const auto& [info, startNs, endNs] : ranks[rank].work()) {
      if (startNs >= step.endNs) break;
      if (info.kind != SpanKind::Wait || info.communicator <= 0 || info.step != step.step ||
          endNs == kNeverEnded)
        continue;
      const Meeting* meeting = meetings.of(info);
      if (meeting == nullptr) continue;
      const std::int64_t arrivedNs = meeting->arrivals.at(rank),
                         splitNs = std::clamp(meeting->lastNs, arrivedNs, endNs);
      rows.push_back(
          {step.step, info.communicator, info.sequence, rank,
           std::string(info.name.substr(info.name.starts_with(kWaitPrefix) ? kWaitPrefix.size() : 0)),
           arrivedNs, splitNs - arrivedNs, endNs - splitNs, info.bytes, meeting->lastRank});
    }
  }
  return rows;
}

}  // namespace weft

#include "profiler/analysis/replay/activity_replay.h"

#include <utility>

#include "profiler/analysis/meetings.h"

namespace weft {
namespace {

class ReplayBuilder {
public:
  ReplayBuilder(std::span<const RankActivity> ranks, AlikeWork alike)
      : ranks_(ranks), alike_(alike), meetings_({.endNs = kNeverEnded}, ranks) {}

  ReplayStep build() {
    for (int rank = 0; rank < std::ssize(ranks_); ++rank) addRank(rank);
    for (const auto& [kind, pieces] : kinds_) {
      double meanNs = 0;
      for (const auto& [key, piece] : pieces) meanNs += piece.totalNs / static_cast<double>(pieces.size());
      for (const auto& [key, piece] : pieces)
        for (const int op : piece.ops) step_.ops()[op].idealNs *= meanNs / piece.totalNs;
    }
    return std::move(step_);
  }

private:
  /// A piece of work, which waits and posts may cut into several operations.
  struct Piece {
    double totalNs = 0;
    std::vector<int> ops;
  };

  void addRank(int rank) {
    const std::vector<ActionSpan>& spans = ranks_[rank].work();
    if (spans.empty()) return;
    const std::int64_t endNs = std::ranges::max_element(spans, {}, &ActionSpan::endNs)->endNs;
    const std::vector<Stretch> stretches = stretchesOf(ranks_[rank], spans.front().startNs, endNs);
    last_ = -1;
    std::int64_t doneNs = spans.front().startNs;
    const auto advanceTo = [&](std::int64_t timeNs) {
      if (timeNs > doneNs)
        forEachStretch(stretches, doneNs, timeNs, [&](const Stretch& part) { addStretch(rank, part); });
      doneNs = timeNs;
    };
    for (const ActionSpan& span : spans) {
      const Meeting* meeting = meetings_.of(span.info);
      if (meeting == nullptr || meeting->arrivals.at(rank) != span.startNs) continue;
      advanceTo(span.startNs);
      step_.link(last_, opOf(meeting));
    }
    advanceTo(endNs);
  }

  void addStretch(int rank, const Stretch& stretch) {
    const Meeting* meeting = stretch.kind == SpanKind::Wait ? meetings_.of(stretch.span->info) : nullptr;
    // A wait that ended before the last rank came, as a buffered send may, did not depend on it.
    if (meeting != nullptr && stretch.span->endNs <= meeting->lastNs && alike_ == AlikeWork::SameName)
      meeting = nullptr;
    const std::int64_t startNs =
        meeting != nullptr ? std::max(stretch.startNs, meeting->lastNs) : stretch.startNs;
    if (startNs >= stretch.endNs) return;
    const auto durNs = static_cast<double>(stretch.endNs - startNs);
    const int op = step_.add({.rank = rank, .recordedNs = durNs, .idealNs = durNs});
    step_.link(std::exchange(last_, op), op);
    if (meeting != nullptr) step_.link(opOf(meeting), op);
    if (stretch.kind != SpanKind::Compute) return;

    const SpanInfo& info = stretch.span->info;
    step_.ops()[op].kind = info.name;
    step_.ops()[op].microbatch = info.microbatch;
    Piece& piece = kinds_[{info.name, alike_ == AlikeWork::SameName ? -1 : info.action}]
                         [{rank, info.action, info.microbatch}];
    piece.totalNs += durNs;
    piece.ops.push_back(op);
  }

  int opOf(const Meeting* meeting) {
    const auto found = meetingOps_.find(meeting);
    return found != meetingOps_.end() ? found->second : meetingOps_[meeting] = step_.add({});
  }

  std::span<const RankActivity> ranks_;
  AlikeWork alike_;
  Meetings meetings_;
  ReplayStep step_;
  std::map<const Meeting*, int> meetingOps_;
  std::map<std::pair<std::string_view, int>, std::map<std::tuple<int, int, int>, Piece>> kinds_;
  int last_ = -1;
};

}  // namespace

ReplayStep replayOf(std::span<const RankActivity> ranks, AlikeWork alike) {
  return ReplayBuilder(ranks, alike).build();
}

}  // namespace weft

#include "profiler/analysis/idle_causes.h"

#include <map>
#include <optional>
#include <tuple>

#include "profiler/analysis/exchanges.h"

namespace weft {
namespace {

/// Longer than any real chain of ranks that wait for each other; it only ends cycles made by skewed clocks.
constexpr int kLongestChain = 256;

struct Blame {
  IdleCause cause = IdleCause::Unknown;
  int peer = -1;
};

/// The landmarks of a rank's pipeline schedule in the step.
struct Phases {
  int stage = -1;
  std::int64_t firstForwardNs = kNeverEnded, firstBackwardNs = kNeverEnded;
  std::int64_t warmedUpNs = 0;  ///< The end of the last forward before the first backward.
  std::int64_t lastForwardEndNs = 0;
};

Phases phasesOf(const RankActivity& rank, std::int64_t step) {
  Phases phases;
  for (const auto& [info, startNs, endNs] : rank.work()) {
    if (info.kind != SpanKind::Compute || info.step != step) continue;
    if (info.name == "forward") {
      if (phases.firstForwardNs == kNeverEnded) phases = {.stage = info.part, .firstForwardNs = startNs};
      if (phases.firstBackwardNs == kNeverEnded) phases.warmedUpNs = endNs;
      phases.lastForwardEndNs = endNs;
    } else if (info.name == "backward") {
      phases.firstBackwardNs = std::min(phases.firstBackwardNs, startNs);
    }
  }
  return phases;
}

IdleCause plainCause(SpanKind kind) {
  if (kind == SpanKind::DataWait) return IdleCause::DataLoading;
  return kind == SpanKind::Checkpoint ? IdleCause::Checkpoint : IdleCause::Host;
}

/// When a rank ended the last of what it did for the step.
std::int64_t doneNsOf(const RankActivity& rank, std::int64_t step) {
  std::int64_t doneNs = 0;
  for (const ActionSpan& span : rank.work())
    if (span.info.step == step) doneNs = std::max(doneNs, span.endNs);
  return doneNs;
}

/// The ranks that were seen to use each communicator, from the last to end the step to the first.
std::map<std::int64_t, std::vector<int>> laggardsOf(std::span<const RankActivity> ranks, std::int64_t step) {
  std::vector<std::pair<std::int64_t, int>> order;
  for (int rank = 0; rank < std::ssize(ranks); ++rank)
    if (ranks[rank].lostFromNs == kNeverEnded) order.emplace_back(doneNsOf(ranks[rank], step), rank);
  std::ranges::sort(order, std::greater());
  std::map<std::int64_t, std::vector<int>> laggards;
  for (const auto& [doneNs, rank] : order)
    for (const ActionSpan& span : ranks[rank].work()) {
      if (span.info.sequence < 0 || span.info.peer >= 0) continue;
      std::vector<int>& members = laggards[span.info.communicator];
      if (members.empty() || members.back() != rank) members.push_back(rank);
    }
  return laggards;
}

class StepAccountant {
public:
  StepAccountant(const StepRow& step, std::span<const RankActivity> ranks, const Meetings& meetings)
      : step_(step), ranks_(ranks), meetings_(meetings) {
    for (int rank = 0; rank < std::ssize(ranks); ++rank) {
      const RankActivity& activity = ranks[rank];
      stretches_.push_back(stretchesOf(activity, step.startNs, std::min(step.endNs, activity.lostFromNs)));
      phases_.push_back(phasesOf(activity, step.step));
    }
  }

  RankAccount account(int rank) {
    account_ = {.totals = {.step = step_.step, .rank = rank, .stage = phases_[rank].stage}};
    std::map<std::tuple<bool, std::string_view, int>, std::int64_t> times;
    for (const Stretch& stretch : stretches_[rank]) {
      if (stretch.kind == SpanKind::Compute) {
        times[{false, stretch.span->info.name, -1}] += stretch.endNs - stretch.startNs;
        account_.totals.computeNs += stretch.endNs - stretch.startNs;
        noteWork(stretch.startNs, stretch.endNs);
      } else if (stretch.kind == SpanKind::Wait) {
        explainWait(rank, stretch);
      } else {
        addIdle(stretch.startNs, stretch.endNs, {plainCause(stretch.kind)});
      }
    }
    addIdle(std::max(step_.startNs, ranks_[rank].lostFromNs), step_.endNs, {IdleCause::Unknown});

    for (const IdleRow& idle : account_.idle) {
      times[{true, toString(idle.cause), idle.peer}] += idle.durNs;
      account_.totals.idleNs += idle.durNs;
      if (idle.cause != IdleCause::Transfer) continue;
      account_.totals.transferNs += idle.durNs;
      noteWork(idle.startNs, idle.startNs + idle.durNs);
    }
    for (const auto& [key, durNs] : times) {
      const auto& [idle, name, peer] = key;
      account_.times.push_back({step_.step, rank, idle, std::string(name), peer, durNs});
    }
    return std::move(account_);
  }

private:
  /// The rank that a wait was for, or -1 if that is not known, and when it arrived.
  std::pair<int, std::int64_t> awaited(int rank, const ActionSpan& wait) {
    const Meeting* meeting = meetings_.of(wait.info);
    // The records of a later step are still coming in, so the post that is awaited may be yet to be read.
    const bool ahead = wait.info.step > step_.step;
    const int peer = wait.info.peer;
    if (ahead && peer < 0 && wait.info.sequence >= 0) {
      if (const int absent = lastAbsentFrom(meeting, rank, wait.info); absent >= 0)
        return {absent, kNeverEnded};
    }
    // Of a collective that is still under way, the last rank may be yet to come.
    const bool undecided = !ahead && wait.endNs == kNeverEnded && peer < 0;
    if (meeting != nullptr && !undecided) return {meeting->lastRank, meeting->lastNs};
    return {ahead && peer >= 0 && peer != rank && peer < std::ssize(ranks_) ? peer : -1, kNeverEnded};
  }

  /// Of the ranks that have not come to a collective, the last to end this step; -1 if all have come.
  int lastAbsentFrom(const Meeting* meeting, int rank, const SpanInfo& collective) {
    if (!laggards_) laggards_ = laggardsOf(ranks_, step_.step);
    const std::vector<int>& members = (*laggards_)[collective.communicator];
    const auto firstThat = [&members](const auto& isAbsent) {
      const auto absent = std::ranges::find_if(members, isAbsent);
      return absent == members.end() ? -1 : *absent;
    };
    if (meeting == nullptr) return firstThat([rank](int member) { return member != rank; });
    const auto [known, added] = absentees_.try_emplace(meeting);
    if (added)
      known->second = firstThat([meeting](int member) { return !meeting->arrivals.contains(member); });
    return known->second;
  }

  void explainWait(int rank, const Stretch& wait) {
    const auto [peer, arrivedNs] = awaited(rank, *wait.span);
    if (peer < 0) {
      // Communication that names no others to match is exposed all the same.
      const bool unmatchable = wait.span->info.sequence < 0 && !wait.span->info.traffic.empty();
      addIdle(wait.startNs, wait.endNs, {unmatchable ? IdleCause::Transfer : IdleCause::Unknown});
      if (unmatchable) addExposed(rank, *wait.span, wait.endNs - wait.startNs);
      return;
    }
    const std::int64_t splitNs = std::clamp(arrivedNs, wait.startNs, wait.endNs);
    follow(peer, wait.startNs, splitNs, {scheduleCause(rank, peer, *wait.span), peer}, 0);
    addIdle(splitNs, wait.endNs, {IdleCause::Transfer, wait.span->info.peer});
    addExposed(rank, *wait.span, wait.endNs - splitNs);
  }

  void addExposed(int rank, const ActionSpan& wait, std::int64_t durNs) {
    if (durNs <= 0) return;
    ExchangeRow row = exchangeOf(step_.step, rank, wait.info);
    row.exposedNs = durNs;
    addExchange(account_.exposed, row);
  }

  /// What a wait for a peer that was doing ordinary work counts as.
  IdleCause scheduleCause(int rank, int peer, const ActionSpan& wait) const {
    const Phases& own = phases_[rank];
    const int peerStage = phases_[peer].stage;
    if (own.stage < 0 || peerStage < 0 || own.stage == peerStage) return IdleCause::SlowerRank;
    if (wait.info.step > step_.step) return IdleCause::PipelineFill;
    const bool pipeline = wait.info.traffic == "pipeline";
    if (wait.startNs < own.firstForwardNs) return pipeline ? IdleCause::PipelineFill : IdleCause::SlowerRank;
    if (wait.startNs >= own.warmedUpNs && wait.startNs < own.firstBackwardNs) return IdleCause::PipelineFill;
    return wait.startNs >= own.lastForwardEndNs ? IdleCause::PipelineDrain : IdleCause::SlowerRank;
  }

  /// Explains a wait by what the peer was doing meanwhile, and so on if the peer was itself waiting.
  void follow(int peer, std::int64_t startNs, std::int64_t endNs, Blame blame, int chain) {
    if (startNs >= endNs) return;
    forEachStretch(stretches_[peer], startNs, endNs, [&](const Stretch& theirs) {
      std::int64_t doneNs = theirs.startNs;
      Blame found = blame;
      if (theirs.kind == SpanKind::Compute && theirs.span->info.name.starts_with("encode")) {
        found = {IdleCause::Encoder, peer};
      } else if (theirs.kind == SpanKind::DataWait || theirs.kind == SpanKind::Checkpoint) {
        found = {plainCause(theirs.kind), peer};
      } else if (theirs.kind == SpanKind::Wait && chain < kLongestChain) {
        if (const auto [next, arrivedNs] = awaited(peer, *theirs.span); next >= 0) {
          const bool nextIsSlow = scheduleCause(peer, next, *theirs.span) == IdleCause::SlowerRank;
          doneNs = std::clamp(arrivedNs, theirs.startNs, theirs.endNs);
          follow(next, theirs.startNs, doneNs, nextIsSlow ? Blame{IdleCause::SlowerRank, next} : blame,
                 chain + 1);
        }
      }
      addIdle(doneNs, theirs.endNs, found);
    });
    addIdle(std::max(startNs, ranks_[peer].lostFromNs), endNs, blame);
  }

  void addIdle(std::int64_t startNs, std::int64_t endNs, Blame blame) {
    if (startNs >= endNs) return;
    std::vector<IdleRow>& idle = account_.idle;
    const bool continues = !idle.empty() && idle.back().startNs + idle.back().durNs == startNs &&
                           idle.back().cause == blame.cause && idle.back().peer == blame.peer;
    if (!continues) idle.push_back({step_.step, account_.totals.rank, startNs, 0, blame.cause, blame.peer});
    idle.back().durNs += endNs - startNs;
  }

  void noteWork(std::int64_t startNs, std::int64_t endNs) {
    RankStepRow& totals = account_.totals;
    const bool first = totals.firstWorkNs == totals.lastWorkNs;
    totals.firstWorkNs = first ? startNs : std::min(totals.firstWorkNs, startNs);
    totals.lastWorkNs = first ? endNs : std::max(totals.lastWorkNs, endNs);
  }

  const StepRow& step_;
  std::span<const RankActivity> ranks_;
  const Meetings& meetings_;
  std::vector<std::vector<Stretch>> stretches_;
  std::vector<Phases> phases_;
  std::optional<std::map<std::int64_t, std::vector<int>>> laggards_;  ///< Made when first needed.
  std::map<const Meeting*, int> absentees_;

  RankAccount account_;
};

}  // namespace

std::vector<RankAccount> accountForStep(const StepRow& step, std::span<const RankActivity> ranks) {
  return accountForStep(step, ranks, Meetings(step, ranks));
}

std::vector<RankAccount> accountForStep(const StepRow& step, std::span<const RankActivity> ranks,
                                        const Meetings& meetings) {
  StepAccountant accountant(step, ranks, meetings);
  std::vector<RankAccount> accounts;
  accounts.reserve(ranks.size());
  for (int rank = 0; rank < std::ssize(ranks); ++rank) accounts.push_back(accountant.account(rank));
  return accounts;
}

}  // namespace weft

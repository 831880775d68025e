#include "engine/plan/plan_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <stdexcept>
#include <unordered_map>

namespace weft {
namespace {

constexpr int kStuckRanksShown = 8;

[[noreturn]] void reject(const std::string& why) {
  throw std::runtime_error("The plan is unsafe: " + why + ".");
}

std::string describe(const Message& message) {
  return fmt::format("{} bytes of {} from rank {} to rank {}", message.bytes, toString(message.producer),
                     message.from, message.to);
}

/// Checks that data is made before it is sent, and has arrived before it is used.
void checkOwnOrder(int rank, const RankPlan& plan) {
  using TaskKey = std::tuple<TaskKind, int, int, int>;
  const auto keyOf = [](const Task& task) {
    return TaskKey{task.kind, task.part, task.microbatch, task.unit};
  };
  std::map<TaskKey, std::pair<int, int>> firstAndLast;
  std::map<std::pair<int, ActionKind>, int> awaits;
  for (int index = 0; index < std::ssize(plan); ++index) {
    const Action& action = plan[index];
    if (action.kind == ActionKind::Compute)
      firstAndLast.try_emplace(keyOf(action.task), index, index).first->second.second = index;
    if (action.kind != ActionKind::AwaitReceives && action.kind != ActionKind::AwaitSends) continue;
    if (action.post < 0 || action.post >= index || plan[action.post].kind != ActionKind::Post)
      reject(fmt::format("rank {}'s action {} waits for something that it has not posted", rank, index));
    awaits.emplace(std::pair(action.post, action.kind), index);
  }
  for (int index = 0; index < std::ssize(plan); ++index) {
    for (const Message& message : plan[index].messages) {
      const bool sends = message.from == rank;
      if (sends == (message.to == rank)) reject(fmt::format("rank {} posts {}", rank, describe(message)));
      const auto await = awaits.find({index, sends ? ActionKind::AwaitSends : ActionKind::AwaitReceives});
      if (await == awaits.end()) reject(fmt::format("rank {} never waits for {}", rank, describe(message)));
      const auto task = firstAndLast.find(keyOf(sends ? message.producer : message.consumer));
      if (sends && (task == firstAndLast.end() || task->second.second > index))
        reject(fmt::format("rank {} sends {} before computing them", rank, describe(message)));
      if (!sends && task != firstAndLast.end() && task->second.first < await->second)
        reject(fmt::format("rank {} runs {} before {} have arrived", rank, toString(message.consumer),
                           describe(message)));
    }
  }
}

class Replay {
public:
  Replay(const RankGrid& grid, const std::vector<RankPlan>& plans)
      : grid_(grid), plans_(plans), ranks_(plans.size()) {}

  PlanFacts run() {
    for (int rank = 0; rank < std::ssize(plans_); ++rank) ready_.push_back(rank);
    while (!ready_.empty()) {
      const int rank = ready_.back();
      ready_.pop_back();
      advance(rank);
    }
    rejectIfStuck();
    return facts_;
  }

private:
  struct Cursor {
    std::size_t action = 0, collective = 0;
    bool posted = false;
    int waitingFor = 0;  ///< Messages, or one collective, that the other side has yet to start.
  };
  struct Meeting {
    std::vector<int> members;
    int arrived = 0;
  };

  const Collective& current(int rank) const {
    return plans_[rank][ranks_[rank].action].collectives[ranks_[rank].collective - 1];
  }
  std::string where(int rank) const {
    return fmt::format("rank {} in action {} ({})", rank, ranks_[rank].action,
                       toString(plans_[rank][ranks_[rank].action]));
  }
  void release(int rank) {
    if (--ranks_[rank].waitingFor == 0) ready_.push_back(rank);
  }

  void advance(int rank) {
    for (Cursor& cursor = ranks_[rank]; cursor.action < plans_[rank].size(); cursor = {cursor.action + 1}) {
      const Action& action = plans_[rank][cursor.action];
      if (cursor.collective < action.collectives.size()) {
        ++cursor.collective;
        cursor.waitingFor = 1;
        return enter(rank);
      }
      if (!cursor.posted && !action.messages.empty()) {
        cursor.posted = true;
        cursor.waitingFor = static_cast<int>(action.messages.size());
        for (const Message& message : action.messages) post(rank, message);
        return;
      }
      ++facts_.actions;
    }
  }

  void post(int rank, const Message& message) {
    auto& open = unpaired_[{message.from, message.to}];
    if (open.empty() || open.front().first == rank) {
      open.emplace_back(rank, &message);
      return;
    }
    const auto [other, theirs] = open.front();
    if (*theirs != message)
      reject(fmt::format("{} posts {}, but {} posts {}", where(rank), describe(message), where(other),
                         describe(*theirs)));
    open.pop_front();
    ++facts_.messages;
    release(rank);
    release(other);
  }

  void enter(int rank) {
    const GroupKind kind = current(rank).group;
    Meeting& meeting = meetings_[grid_.groupId(kind, rank)];
    if (meeting.members.empty()) meeting.members = grid_.members(kind, rank);
    if (!std::ranges::binary_search(meeting.members, rank))
      reject(fmt::format("{} is in no {} group", where(rank), nameOf(kind)));
    if (++meeting.arrived < std::ssize(meeting.members)) return;
    checkAlike(meeting.members);
    meeting.arrived = 0;
    ++facts_.collectives;
    for (const int member : meeting.members) release(member);
  }

  void checkAlike(const std::vector<int>& members) const {
    const auto differ = [&](int a, int b) {
      reject(fmt::format("{} starts a {}, but {} starts a {}", where(a), toString(current(a)), where(b),
                         toString(current(b))));
    };
    const Collective& first = current(members.front());
    const std::size_t splits = first.operation == Operation::AllToAll ? members.size() : 0;
    for (const int member : members) {
      const Collective& own = current(member);
      if (own.operation != first.operation || own.traffic != first.traffic ||
          (!own.routed() && own.bytes != first.bytes) || own.sent.size() != splits ||
          own.received.size() != splits)
        differ(members.front(), member);
    }
    for (std::size_t from = 0; from < splits; ++from)
      for (std::size_t to = 0; to < splits; ++to)
        if (current(members[from]).sent[to] != current(members[to]).received[from])
          differ(members[from], members[to]);
  }

  void rejectIfStuck() const {
    std::string stuck;
    int count = 0;
    for (int rank = 0; rank < std::ssize(ranks_); ++rank) {
      const Cursor& cursor = ranks_[rank];
      if (cursor.waitingFor == 0 || ++count > kStuckRanksShown) continue;
      stuck += fmt::format("; {} waits for {}", where(rank),
                           cursor.posted ? describe(plans_[rank][cursor.action].messages.front())
                                         : "a " + toString(current(rank)));
    }
    if (count > 0) reject(fmt::format("it deadlocks, with {} ranks stuck{}", count, stuck));
  }

  const RankGrid& grid_;
  const std::vector<RankPlan>& plans_;
  std::vector<Cursor> ranks_;
  std::vector<int> ready_;
  std::map<std::pair<int, int>, std::deque<std::pair<int, const Message*>>> unpaired_;
  std::unordered_map<std::int64_t, Meeting> meetings_;
  PlanFacts facts_;
};

}  // namespace

PlanFacts checkPlans(const RankGrid& grid, const std::vector<RankPlan>& plans) {
  if (std::ssize(plans) != grid.ranks())
    reject(fmt::format("there are {} plans for {} ranks", plans.size(), grid.ranks()));
  for (int rank = 0; rank < grid.ranks(); ++rank) checkOwnOrder(rank, plans[rank]);
  return Replay(grid, plans).run();
}

}  // namespace weft

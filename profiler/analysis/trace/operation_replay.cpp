#include <array>
#include <numeric>
#include <utility>

#include "profiler/analysis/statistics.h"
#include "profiler/analysis/trace/operation_step.h"

namespace weft {
namespace {

using Operation = OperationStep::Operation;
using Lengths = std::map<std::string_view, double>;

double lengthOf(const Operation& operation) {
  return static_cast<double>(operation.endNs - operation.startNs);
}

Lengths idealLengthsOf(const std::vector<OperationStep>& steps) {
  std::map<std::pair<std::string_view, bool>, std::vector<double>> recorded;
  for (const OperationStep& step : steps)
    for (const std::vector<Operation>& rank : step.ranks)
      for (const Operation& operation : rank)
        recorded[{operation.name, operation.computes}].push_back(lengthOf(operation));
  Lengths ideal;
  for (const auto& [kind, all] : recorded)
    ideal[kind.first] = kind.second
                            ? std::accumulate(all.begin(), all.end(), 0.0) / static_cast<double>(all.size())
                            : medianOf(all);
  return ideal;
}

/// Adds one rank's operations. Each has a gate, which its predecessors lead to and which its group shares.
class RankLinker {
public:
  using Gates = std::map<OperationStep::GroupKey, int>;
  RankLinker(ReplayStep& replay, Gates& gates) : replay_(replay), gates_(gates) {}

  void add(const Operation& operation, int index, const RankTrace& rank, double idealNs) {
    const int op = replay_.add({index, operation.computes ? computeName(operation.name) : "",
                                operation.microbatch, lengthOf(operation), idealNs});
    int gate = op;
    if (const auto group = groupOf(operation, rank)) {
      const auto [shared, isNew] = gates_.try_emplace(*group);
      if (isNew) shared->second = replay_.add({});
      gate = shared->second;
      replay_.link(gate, op);
    }
    nodes_[{operation.name, operation.sequence}] = {gate, op};
    if (operation.name.ends_with("-compute")) passes_.emplace_back(operation.name, operation.sequence);
  }

  void link() {
    constexpr std::array<std::array<std::string_view, 3>, 2> kDirections{
        {{"forward-recv", "forward-compute", "forward-send"},
         {"backward-recv", "backward-compute", "backward-send"}}};
    for (std::size_t index = 0; index < passes_.size(); ++index) {
      if (index > 0) follow(passes_[index - 1], passes_[index]);
      const auto [name, number] = passes_[index];
      const auto& [recv, compute, send] = kDirections.at(name == kDirections[0][1] ? 0 : 1);
      follow({recv, number - 1}, {recv, number});
      follow({compute, number - 1}, {recv, number});
      follow({recv, number}, {compute, number});
      follow({compute, number}, {send, number});
      follow({send, number - 1}, {send, number});
    }
    const auto warmUp = std::ranges::find(passes_, "backward-compute", &Key::first) - passes_.begin();
    if (warmUp >= 2)
      for (const std::string_view first : {"backward-recv", "backward-send"})
        follow(passes_[warmUp - 2], {first, 0});
    follow({"params-all-gather", 0}, {"forward-compute", 0});
    follow({"params-all-gather", 0}, {"grads-reduce-scatter", 0});

    Key last = passes_.empty() ? Key() : passes_.back();
    for (const std::string_view name : {"gc", "layernorm-grads-all-reduce", "embedding-grads-all-reduce",
                                        "grads-reduce-scatter", "optimizer-clip-main-grad", "optimizer"})
      for (Key next{name, 0}; nodes_.contains(next); ++next.second) follow(std::exchange(last, next), next);
  }

private:
  using Key = std::pair<std::string_view, std::int64_t>;
  struct Node {
    int gate = 0, op = 0;
  };

  void follow(const Key& earlier, const Key& later) {
    if (nodes_.contains(earlier) && nodes_.contains(later))
      replay_.link(nodes_[earlier].op, nodes_[later].gate);
  }

  ReplayStep& replay_;
  Gates& gates_;
  std::map<Key, Node> nodes_;
  std::vector<Key> passes_;  ///< Forwards and backwards, in the order they ran.
};

}  // namespace

std::vector<ReplayStep> replaysOf(const std::vector<OperationStep>& steps, const Trace& trace) {
  const Lengths ideal = idealLengthsOf(steps);
  std::vector<ReplayStep> replays;
  for (const OperationStep& step : steps) {
    ReplayStep& replay = replays.emplace_back();
    RankLinker::Gates gates;
    for (int index = 0; index < std::ssize(step.ranks); ++index) {
      RankLinker linker(replay, gates);
      for (const Operation& operation : step.ranks[index])
        linker.add(operation, index, trace.ranks[index], ideal.at(operation.name));
      linker.link();
    }
  }
  return replays;
}

}  // namespace weft

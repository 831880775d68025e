#include "profiler/analysis/replay/replay_graph.h"

#include <algorithm>
#include <cstdint>

namespace weft {

int ReplayStep::add(ReplayOp op) {
  ops_.push_back(std::move(op));
  return static_cast<int>(ops_.size()) - 1;
}

void ReplayStep::link(int earlier, int later) {
  if (earlier >= 0 && later >= 0) ops_.at(later).after.push_back(earlier);
}

std::optional<double> ReplayStep::lengthNs(const std::function<double(const ReplayOp&)>& durationOf) const {
  enum class Visit : std::uint8_t { No, Open, Done };
  std::vector<Visit> visits(ops_.size(), Visit::No);
  std::vector<double> endsNs(ops_.size());
  std::vector<std::pair<int, std::size_t>> stack;  // An operation, and the next of its predecessors.
  double lengthNs = 0;
  for (int root = 0; root < std::ssize(ops_); ++root) {
    if (visits[root] == Visit::No) stack.emplace_back(root, 0);
    while (!stack.empty()) {
      auto& [index, next] = stack.back();
      const ReplayOp& op = ops_[index];
      visits[index] = Visit::Open;
      if (next < op.after.size()) {
        const int earlier = op.after[next++];
        if (visits[earlier] == Visit::Open) return std::nullopt;
        if (visits[earlier] == Visit::No) stack.emplace_back(earlier, 0);
        continue;
      }
      double readyNs = 0;
      for (const int earlier : op.after) readyNs = std::max(readyNs, endsNs[earlier]);
      endsNs[index] = readyNs + durationOf(op);
      lengthNs = std::max(lengthNs, endsNs[index]);
      visits[index] = Visit::Done;
      stack.pop_back();
    }
  }
  return lengthNs;
}

}  // namespace weft

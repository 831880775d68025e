#include "engine/plan/task_graph.h"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <tuple>

namespace weft {
namespace {

using TaskKey = std::tuple<TaskKind, int, int>;

TaskKey keyOf(const Task& task) {
  return task.isEncoderWork() ? TaskKey{task.kind, -1, task.unit}
                              : TaskKey{task.kind, task.part, task.microbatch};
}

template <typename Visit>
void forEachPredecessor(const TaskGraph::Node& node, Visit visit) {
  std::ranges::for_each(node.inputs, visit);
  std::ranges::for_each(node.after, visit);
}

}  // namespace

TaskGraph::TaskGraph(const TaskRows& rows, const std::vector<Unit>& units, bool lockStepEncoders)
    : rows_(rows.size()) {
  std::map<TaskKey, int> shared;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    for (const Task& task : rows[index]) {
      int id = static_cast<int>(nodes_.size());
      if (lockStepEncoders && task.isEncoderWork()) id = shared.try_emplace(keyOf(task), id).first->second;
      if (id == std::ssize(nodes_)) nodes_.push_back({.task = task});
      nodes_[id].rows.push_back(static_cast<int>(index));
      if (!rows_[index].empty()) nodes_[id].after.push_back(rows_[index].back());
      rows_[index].push_back(id);
    }
  }
  connect(units);
  sort();
}

void TaskGraph::connect(const std::vector<Unit>& units) {
  std::multimap<TaskKey, int> byKey;
  for (int id = 0; id < std::ssize(nodes_); ++id) byKey.emplace(keyOf(nodes_[id].task), id);
  std::map<int, int> unitStartingAt;
  for (int unit = 0; unit < std::ssize(units); ++unit) unitStartingAt[units[unit].firstMicrobatch] = unit;

  for (Node& node : nodes_) {
    const auto take = [&](TaskKind kind, int part, int index) {
      const auto [first, last] = byKey.equal_range({kind, part, index});
      for (auto found = first; found != last; ++found) node.inputs.push_back(found->second);
    };
    const auto [kind, part, microbatch, unit] = node.task;
    switch (kind) {
      case TaskKind::Forward:
        if (part > 0) take(kind, part - 1, microbatch);
        if (part == 0 && unitStartingAt.contains(microbatch))
          take(TaskKind::Encode, -1, unitStartingAt[microbatch]);
        break;
      case TaskKind::Backward:
        take(kind, part + 1, microbatch);
        take(TaskKind::Forward, part, microbatch);
        break;
      case TaskKind::Weight: take(TaskKind::Backward, part, microbatch); break;
      case TaskKind::Encode: break;
      case TaskKind::EncodeBackward: take(TaskKind::Backward, 0, units.at(unit).lastMicrobatch()); break;
    }
  }
}

void TaskGraph::sort() {
  std::vector<std::vector<int>> successors(nodes_.size());
  std::vector<int> waiting(nodes_.size());
  for (int id = 0; id < std::ssize(nodes_); ++id) {
    forEachPredecessor(nodes_[id], [&](int before) {
      successors[before].push_back(id);
      ++waiting[id];
    });
    if (waiting[id] == 0) order_.push_back(id);
  }
  for (std::size_t done = 0; done < order_.size(); ++done)
    for (const int next : successors[order_[done]])
      if (--waiting[next] == 0) order_.push_back(next);
  if (order_.size() == nodes_.size()) return;

  std::string message = "The schedule deadlocks:";
  for (std::size_t index = 0; index < rows_.size(); ++index) {
    const auto stuck = std::ranges::find_if(rows_[index], [&](int id) { return waiting[id] > 0; });
    if (stuck != rows_[index].end())
      message += " row " + std::to_string(index) + " cannot start " + toString(nodes_[*stuck].task) + ";";
  }
  message.back() = '.';
  throw std::runtime_error(message);
}

std::vector<bool> TaskGraph::ancestors(int node) const {
  std::vector<bool> marked(nodes_.size());
  for (auto id = order_.rbegin(); id != order_.rend(); ++id)
    if (*id == node || marked[*id])
      forEachPredecessor(nodes_[*id], [&](int before) { marked[before] = true; });
  return marked;
}

std::vector<bool> TaskGraph::dependants(int node) const {
  std::vector<bool> marked(nodes_.size());
  marked[node] = true;
  for (const int id : order_)
    forEachPredecessor(nodes_[id], [&](int before) { marked[id] = marked[id] || marked[before]; });
  return marked;
}

TaskGraph::Times TaskGraph::simulate(const std::function<Cost(const Node&)>& duration, Cost link) const {
  Times times{std::vector<Cost>(nodes_.size()), std::vector<Cost>(nodes_.size())};
  for (const int id : order_) {
    const Node& node = nodes_[id];
    Cost start = 0;
    for (const int before : node.after) start = std::max(start, times.end[before]);
    for (const int input : node.inputs)
      start = std::max(start, times.end[input] + (nodes_[input].rows == node.rows ? 0 : link));
    times.start[id] = start;
    times.end[id] = start + duration(node);
  }
  return times;
}

}  // namespace weft

#pragma once
#include <functional>
#include <vector>

#include "engine/cost/flops.h"
#include "engine/plan/task.h"

namespace weft {

/// The tasks of all rows, with what each has to wait for.
class TaskGraph {
public:
  struct Node {
    Task task;
    std::vector<int> rows;    ///< Several where the rows run it in lock step.
    std::vector<int> inputs;  ///< Nodes whose results it takes.
    std::vector<int> after;   ///< The node before it on each of its rows.
  };

  /// With `lockStepEncoders`, the same encoder task on several rows is one node.
  /// Throws std::runtime_error if the rows wait for each other in a circle.
  explicit TaskGraph(const TaskRows& rows, const std::vector<Unit>& units = {},
                     bool lockStepEncoders = false);

  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<int>& row(int index) const { return rows_.at(index); }
  /// All nodes, each after those it waits for.
  const std::vector<int>& order() const { return order_; }

  /// Marks the nodes that must finish before `node` can start.
  std::vector<bool> ancestors(int node) const;
  /// Marks `node` and those that cannot start until it has finished.
  std::vector<bool> dependants(int node) const;

  struct Times {
    std::vector<Cost> start, end;
  };
  /// When each node runs if it starts as early as it can. A result takes `link` to reach another row.
  Times simulate(const std::function<Cost(const Node&)>& duration, Cost link = 0) const;

private:
  void connect(const std::vector<Unit>& units);
  void sort();

  std::vector<Node> nodes_;
  std::vector<std::vector<int>> rows_;
  std::vector<int> order_;
};

}  // namespace weft

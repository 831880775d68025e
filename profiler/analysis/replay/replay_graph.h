#pragma once
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace weft {

/// Something that starts when all that it follows have ended.
struct ReplayOp {
  int rank = -1;
  std::string_view kind;  ///< Of compute, such as "forward"; empty for anything else.
  int microbatch = -1;
  double recordedNs = 0;
  double idealNs = 0;  ///< What it would take if all work of its kind were alike.
  std::vector<int> after;
};

/// One step as a graph, to be run again with other durations.
class ReplayStep {
public:
  int add(ReplayOp op);
  /// Does nothing if either is -1.
  void link(int earlier, int later);
  std::vector<ReplayOp>& ops() { return ops_; }
  const std::vector<ReplayOp>& ops() const { return ops_; }

  /// The step's length, or nothing if its operations wait for each other in a circle.
  std::optional<double> lengthNs(const std::function<double(const ReplayOp&)>& durationOf) const;

private:
  std::vector<ReplayOp> ops_;
};

}  // namespace weft

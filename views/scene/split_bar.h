#pragma once
#include "profiler/analysis/breakdown.h"
#include "views/scene/axes.h"

namespace weft {

/// A mean step's time as a stack: work by kind, then idle time by cause.
class SplitBar {
public:
  SplitBar(std::string name, const TimeSplit& split);

  const std::string& name() const { return name_; }
  double totalNs() const { return totalNs_; }
  /// Draws in `lane`, whose width stands for `fullNs`. The tooltips refer to this object.
  void draw(Scene& scene, const Box& lane, double fullNs, bool labelsIdle = false) const;

  /// What takes a visible share of any of the bars.
  static std::vector<LegendEntry> legendOfAll(const std::vector<SplitBar>& bars);

private:
  struct Segment {
    int order = 0;
    LegendEntry kind;
    std::string name;
    double ns = 0;
  };

  std::string name_;
  std::vector<Segment> segments_;
  double totalNs_;
};

}  // namespace weft

#pragma once
#include <span>

#include "views/scene/axes.h"

namespace weft {

/// The ranks that a chart of all ranks shows: a selection too large to pick out by eye, or else all.
std::vector<int> ranksToShow(std::vector<int> all, const Selection& selection);

/// Ranks side by side in a panel. Where they outnumber the bars that fit, neighbours share one.
class RankBars {
public:
  /// `ranks` are in order, at least one, and must outlive this.
  RankBars(std::span<const int> ranks, const Box& panel);

  int count() const { return bars_; }
  int ranksPerBar() const { return perBar_; }
  /// The index of the bar's rank with the largest `valueOf(index)`, so that an outlier is never hidden.
  std::size_t largestOf(int bar, const std::function<double(std::size_t)>& valueOf) const;
  Box slotOf(int bar) const;
  /// Stacks amounts from the bottom of a bar.
  void addStack(Scene& scene, int bar, Range range, std::span<const std::pair<Ink, double>> amounts) const;
  /// The baseline and the ranks' numbers.
  void addAxis(Scene& scene) const;
  /// Fades the bars that hold no selected rank, and marks those that do.
  void addSelection(Scene& scene, const Selection& selection) const;
  std::vector<int> ranksIn(const Box& dragged) const;

private:
  std::span<const int> ranksOf(int bar) const;

  std::span<const int> ranks_;
  Box panel_;
  int perBar_, bars_;
};

}  // namespace weft

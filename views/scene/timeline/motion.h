#pragma once
#include <set>

#include "views/scene/chart_view.h"

namespace weft {

/// Spreads zooming and panning over frames, and keeps them going while a key is held.
class Motion {
public:
  /// `pivot` runs from 0 to 1 across the plot.
  void zoom(double factor, double pivot);
  /// For ZoomIn, ZoomOut, Left and Right: one stride, and more until it is released.
  void press(Move move, double pivot);
  void release(Move move) { held_.erase(move); }
  void stop() { *this = {}; }

  bool moving() const { return zoom_ != 0 || pan_ != 0 || !held_.empty(); }
  void advance(ChartView& view, double seconds);

private:
  void push(Move move, double strides);

  double zoom_ = 0;  ///< The logarithm of the factor still to apply.
  double pan_ = 0;   ///< In screens.
  double pivot_ = 0.5, heldSeconds_ = 0;
  std::set<Move> held_;
};

}  // namespace weft

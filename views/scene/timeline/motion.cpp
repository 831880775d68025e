#include "views/scene/timeline/motion.h"

#include <algorithm>
#include <cmath>

namespace weft {

void Motion::zoom(double factor, double pivot) {
  zoom_ += std::log(factor);
  pivot_ = pivot;
}

void Motion::press(Move move, double pivot) {
  if (held_.empty()) heldSeconds_ = 0;
  if (held_.insert(move).second) push(move, 1);
  pivot_ = pivot;
}

void Motion::push(Move move, double strides) {
  constexpr double kZoomStride = 0.3, kPanStride = 0.125;
  if (move == Move::ZoomIn || move == Move::ZoomOut)
    zoom_ += (move == Move::ZoomIn ? -kZoomStride : kZoomStride) * strides;
  else
    pan_ += (move == Move::Left ? -kPanStride : kPanStride) * strides;
}

void Motion::advance(ChartView& view, double seconds) {
  constexpr double kEaseSeconds = 0.05, kTapSeconds = 0.1, kLongestFrame = 0.1, kRest = 0.002;
  if (!moving() || seconds <= 0) return;
  seconds = std::min(seconds, kLongestFrame);
  heldSeconds_ += seconds;
  // It gathers speed, since hours and nanoseconds are a hundred strides apart.
  if (heldSeconds_ > kTapSeconds)
    for (const Move move : held_) push(move, seconds * std::min(8 + 10 * heldSeconds_, 24.0));
  const auto take = [share = 1 - std::exp(-seconds / kEaseSeconds)](double& left) {
    const double part = std::abs(left) < kRest ? left : left * share;
    left -= part;
    return part;
  };
  if (zoom_ != 0) view.zoom(std::exp(take(zoom_)), pivot_);
  if (pan_ == 0) return;
  const Range now = view.window();
  const double shift = take(pan_) * now.length();
  view.show({now.low + shift, now.high + shift});
}

}  // namespace weft

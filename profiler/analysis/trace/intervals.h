#pragma once
#include <algorithm>
#include <cstdint>
#include <vector>

namespace weft {

struct Interval {
  std::int64_t startNs = 0, endNs = 0;
};

/// Times as intervals that are in order and do not touch.
class TimeSet {
public:
  /// Intervals come in the order of their starts.
  void add(Interval interval) {
    if (interval.endNs <= interval.startNs) return;
    if (parts_.empty() || interval.startNs > parts_.back().endNs) parts_.push_back(interval);
    parts_.back().endNs = std::max(parts_.back().endNs, interval.endNs);
  }

  const std::vector<Interval>& parts() const { return parts_; }

  std::int64_t lengthIn(Interval window) const {
    std::int64_t lengthNs = window.endNs - window.startNs;
    forEachGap(window, [&lengthNs](Interval gap) { lengthNs -= gap.endNs - gap.startNs; });
    return lengthNs;
  }

  void shift(std::int64_t offsetNs) {
    for (Interval& part : parts_) part = {part.startNs + offsetNs, part.endNs + offsetNs};
  }

  /// Visits the parts of `window` that are not in the set.
  template <class Visit>
  void forEachGap(Interval window, const Visit& visit) const {
    if (window.startNs >= window.endNs) return;
    auto next = std::ranges::upper_bound(parts_, window.startNs, {}, &Interval::endNs);
    for (; next != parts_.end() && next->startNs < window.endNs; ++next) {
      if (next->startNs > window.startNs) visit(Interval{window.startNs, next->startNs});
      window.startNs = next->endNs;
    }
    if (window.startNs < window.endNs) visit(window);
  }

private:
  std::vector<Interval> parts_;
};

}  // namespace weft

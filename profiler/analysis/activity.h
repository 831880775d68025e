#pragma once
#include <algorithm>
#include <array>
#include <limits>
#include <string_view>
#include <vector>

#include "engine/job/observer.h"

namespace weft {

inline constexpr std::int64_t kNeverEnded = std::numeric_limits<std::int64_t>::max();

/// The category of each SpanKind in a run file.
inline constexpr std::array<std::string_view, 6> kSpanCategories{"compute", "post",       "wait",
                                                                 "data",    "checkpoint", "host"};

/// A span as the engine reported it. The strings of `info` belong to whoever keeps the span.
struct ActionSpan {
  SpanInfo info;
  std::int64_t startNs = 0, endNs = kNeverEnded;
};

/// A rank's spans around one step. Those of a track nest, and are in the order they began.
struct RankActivity {
  std::vector<ActionSpan> main, device;
  std::int64_t lostFromNs = kNeverEnded;  ///< From here on, records may be missing.

  /// The track that has the compute, posts and waits.
  const std::vector<ActionSpan>& work() const { return device.empty() ? main : device; }
};

/// A time during which a rank did one thing. `span` is null for `Host` time that no span covers.
struct Stretch {
  std::int64_t startNs = 0, endNs = 0;
  SpanKind kind = SpanKind::Host;  ///< Never Post, which counts as whatever surrounds it.
  const ActionSpan* span = nullptr;
};

/// Covers [startNs, endNs) without gaps. The device's work decides, and the host explains the gaps in it.
std::vector<Stretch> stretchesOf(const RankActivity& rank, std::int64_t startNs, std::int64_t endNs);

/// Calls `visit` with the part of each stretch that lies in [startNs, endNs).
template <class Visit>
void forEachStretch(const std::vector<Stretch>& stretches, std::int64_t startNs, std::int64_t endNs,
                    const Visit& visit) {
  auto next = std::ranges::upper_bound(stretches, startNs, {}, &Stretch::endNs);
  for (; next != stretches.end() && next->startNs < endNs; ++next)
    visit(Stretch{std::max(next->startNs, startNs), std::min(next->endNs, endNs), next->kind, next->span});
}

}  // namespace weft

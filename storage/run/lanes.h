#pragma once
#include <functional>
#include <span>
#include <vector>

#include "storage/run/database.h"
#include "storage/run/timeline.h"

namespace weft {

/// One row of a track. Its spans never overlap, so they are in order by start and by end.
struct Lane {
  std::int64_t id = 0;
  TrackId track{};
  int rank = 0, depth = 0;
  TrackKind kind = TrackKind::Main;
  ClockCorrection clock;
  std::string trackName;
};

TrackKind trackKindNamed(std::string_view word);

/// The lanes of ranks `firstRank` to `lastRank`, by rank, kind, track and depth.
std::vector<Lane> readLanes(Database& database, std::int64_t firstRank, std::int64_t lastRank);
/// Likewise for any ranks, in ascending order; for all if there are none.
std::vector<Lane> readLanes(Database& database, std::span<const int> ranks);

/// The raw start from which to read the lane so as to get every span that touches `timeNs` or comes later.
std::int64_t rawStartAt(Database& database, const Lane& lane, std::int64_t timeNs);

/// Visits the spans that touch [startNs, endNs), on the run's clock, until `visit` returns false.
/// Returns whether it got to the end.
bool visitMarks(Database& database, const Lane& lane, std::int64_t startNs, std::int64_t endNs,
                const std::function<bool(const SpanMark&)>& visit);

/// A condition on the table `event`, in which ?4 stands for `value`.
struct EventFilter {
  std::string_view sql = "1";
  std::optional<std::int64_t> value;
};

/// As visitMarks, with all details.
bool visitSpans(Database& database, const Lane& lane, std::int64_t startNs, std::int64_t endNs,
                const std::function<bool(SpanRow&)>& visit, const EventFilter& filter = {});

/// A span of no length still takes up its nanosecond.
inline std::int64_t reachOf(std::int64_t startNs, std::int64_t durNs) {
  return startNs + (durNs > 0 ? durNs : 1);
}

/// Covers the error of ClockCorrection::toRaw.
inline constexpr std::int64_t kClockSlackNs = 4;

}  // namespace weft

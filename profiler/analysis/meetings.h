#pragma once
#include <map>
#include <span>
#include <tuple>

#include "profiler/analysis/activity.h"
#include "storage/run/analysis_rows.h"
#include "storage/run/run_types.h"

namespace weft {

/// When each rank came to one message or collective.
struct Meeting {
  std::map<int, std::int64_t> arrivals;
  int lastRank = -1;
  std::int64_t lastNs = 0;
};

/// The messages and collectives around one step. A rank arrives with its first post or wait.
class Meetings {
public:
  Meetings(const StepRow& step, std::span<const RankActivity> ranks);

  /// Null unless several ranks were seen at it.
  const Meeting* of(const SpanInfo& span) const;

private:
  std::map<std::tuple<std::int64_t, std::int64_t, std::int64_t>, Meeting> meetings_;
};

/// The engine's collectives of one step, each from its post to the end of the wait for it.
std::vector<CollectiveRow> collectivesOf(const StepRow& step, std::span<const RankActivity> ranks,
                                         const Meetings& meetings);

}  // namespace weft

#pragma once
#include "profiler/analysis/trace/rank_trace.h"

namespace weft {

/// The parts that several ranks had in one collective or message.
struct Match {
  std::vector<std::pair<int, Exchange*>> parts;  ///< With each one's index into Trace::ranks.

  const std::pair<int, Exchange*>& lastToArrive() const {
    return *std::ranges::max_element(parts, {}, [](const auto& part) { return part.second->startNs; });
  }
};

/// The matches of one communicator, or of one pair of ranks.
struct MatchSeries {
  bool guessed = false;  ///< Matched by order alone, so it must still prove to fit in time.
  std::vector<Match> matches;
};

/// With ranks missing from the trace, collectives that name no communicator are not guessed at.
std::vector<MatchSeries> proposeMatches(Trace& trace, bool allRanksPresent);

/// Keeps the series that fit on the aligned clocks, and sets each Exchange::match to its index in the result.
std::vector<Match> confirmMatches(std::vector<MatchSeries> proposed);

}  // namespace weft

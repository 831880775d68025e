#pragma once
#include "profiler/analysis/trace/rank_trace.h"

namespace weft {

/// The parts that several ranks had in one collective or message.
struct Match {
  std::vector<std::pair<int, Exchange*>> parts;  ///< With each one's index into Trace::ranks.
  bool guessed = false;                          ///< Matched by order.

  const std::pair<int, Exchange*>& lastToArrive() const {
    return *std::ranges::max_element(parts, {}, [](const auto& part) { return part.second->startNs; });
  }
};

/// What says that parts belong together, best first.
enum class MatchBasis : std::uint8_t {
  Number,
  BackedOrder,  ///< Order within a marked step, or an order that fits far better than any shifted one.
  BareOrder,    ///< It is wrong if one rank's trace begins a few operations later.
};

/// The matches of one communicator and operation, or of one pair of ranks.
struct MatchSeries {
  MatchBasis basis = MatchBasis::BareOrder;
  bool endsTogether = false;  ///< Not so a message or a broadcast, whose sender may be done early.
  std::size_t ranks = 0;      ///< That have any part in it.
  std::vector<Match> matches;
};

/// With ranks missing from the trace, collectives that name no communicator are not guessed at.
std::vector<MatchSeries> proposeMatches(Trace& trace, bool allRanksPresent);

/// Keeps the matches that no recorded member is missing from, and of guesses only those that fit on the
/// aligned clocks. Sets each Exchange::match to its index in the result.
std::vector<Match> confirmMatches(std::vector<MatchSeries> proposed);

}  // namespace weft

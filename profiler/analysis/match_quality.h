#pragma once
#include "storage/run/run_reader.h"

namespace weft {

/// How far the matching of a trace's communication can be trusted, as shares of its time.
struct MatchQuality {
  static constexpr const char *kGuessedKey = "matching.guessed", *kPartialKey = "matching.partial";

  double guessed = 0;  ///< Matched by order, for want of sequence numbers.
  double partial = 0;  ///< Not matched with all who took part, so waiting cannot be told from transfer.
};

MatchQuality matchQualityOf(const RunReader& run);

}  // namespace weft

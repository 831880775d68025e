#pragma once
#include "engine/job/observer.h"

namespace weft {

/// One pass of the LLM over a sample, or of an encoder over one of its pictures or clips.
struct SampleInfo {
  std::int64_t step = 0;
  int sample = 0;         ///< Its place in the order drawn, which no layout changes.
  std::string_view part;  ///< "llm" or an encoder's name.
  int item = 0;           ///< Which of the sample's pictures or clips.
  int microbatch = 0;
  /// It is cut over this rank and the `ranks - 1` after it. For the LLM, those are on the first stage.
  int rank = 0, ranks = 1;
  int rankBefore = 0;       ///< Had nothing been reordered.
  std::int64_t length = 0;  ///< Tokens, or an encoder's positions.
  double cost = 0;          ///< Modelled forward FLOPs, on all its ranks and stages together.
  std::string_view source, file;
  std::int64_t line = 0;  ///< Counted from 1.
};

/// An Observer that is also told of every sample. Ranks skip that work for any other.
class SampleObserver : public Observer {
public:
  /// Each pass is reported once, by its first rank.
  virtual void sample(const SampleInfo& /*sample*/) {}
};

}  // namespace weft

#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/data/dataset.h"

namespace weft {

/// Where one lane stands in one source.
struct Stream {
  std::int64_t drawn = 0;
  double credit = 0;                ///< Tokens that the lane owes the source under the mix.
  std::vector<SamplePart> waiting;  ///< Drawn and not yet packed, oldest first.
};

struct SourceCursor {
  std::string manifestHash;   ///< Empty until the source has been in use.
  std::vector<Stream> lanes;  ///< Likewise.
};

/// The position before a step.
struct Cursors {
  std::int64_t step = 0;
  std::vector<SourceCursor> sources;  ///< In the job's order.
};

std::string writeCursors(const Job& job, const Cursors& cursors);

/// Matches sources by name. Of each waiting part it sets only the index and the first token.
/// Throws std::invalid_argument if the text is damaged or is for another seed or batch size.
Cursors readCursors(const Job& job, std::string_view text);

}  // namespace weft

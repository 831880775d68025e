#include "profiler/analysis/trace_analysis.h"

#include <fmt/format.h>

namespace weft {

void analyzeTrace(RunWriter& writer, const TraceRules& rules) {
  writer.setMetadata("communication_rules", fmt::format("{}", fmt::join(rules.communication, "\n")));
}

}  // namespace weft

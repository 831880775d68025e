#pragma once
#include <cstdint>
#include <string_view>

#include "profiler/analysis/trace_analysis.h"
#include "views/scene/axes.h"

namespace weft {

/// The kinds of work that have a colour of their own, in the order of legends and stacks.
enum class Work : std::uint8_t {
  Forward,
  Backward,
  WeightGradient,
  Encode,
  EncodeBackward,
  Update,
  Compute,
  Communication,
  Copy,
  HostCall,
  Annotation,
  Other
};
inline constexpr int kWorkCount = static_cast<int>(Work::Other) + 1;

/// Whether a span of the engine with this category computes.
bool isWork(std::string_view category);
/// From the name of a compute span.
Work workNamed(std::string_view name);
/// For any span of a trace.
Work tracedWork(const std::string& name, std::string_view category, TrackKind track, const TraceRules& rules);
/// "vision" for "encode vision" and "encode backward vision"; empty for other work.
std::string_view encoderOf(std::string_view name);

Ink inkOf(Work work);
Ink inkOf(IdleCause cause);
LegendEntry legendOf(Work work);
LegendEntry legendOf(IdleCause cause);

}  // namespace weft

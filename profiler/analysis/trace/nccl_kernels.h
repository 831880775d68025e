#pragma once
#include "profiler/analysis/trace/rank_trace.h"

namespace weft {

/// NCCL reports the operations of a CUDA graph without their launch, so each is in the trace twice: as an
/// operation, and as a kernel that does not say what it carried. Returns each once, with the operation's
/// facts and its kernel's times. Those of either kind that have no counterpart stay as they are.
std::vector<Exchange> joinWithKernels(std::vector<Exchange> operations, std::vector<Exchange> kernels);

}  // namespace weft

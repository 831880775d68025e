#include "profiler/analysis/trace/nccl_kernels.h"

namespace weft {
namespace {

/// An operation's start is known only from when NCCL's proxy thread noticed it.
constexpr std::int64_t kToleranceNs = 500'000;

}  // namespace

std::vector<Exchange> joinWithKernels(std::vector<Exchange> operations, std::vector<Exchange> kernels) {
  if (operations.empty()) return kernels;
  std::ranges::stable_sort(operations, {}, &Exchange::startNs);
  std::ranges::stable_sort(kernels, {}, &Exchange::startNs);
  // Both are taken in order, since short kernels can lie closer together than the error of those starts.
  std::vector<Exchange> joined;
  auto kernel = kernels.begin();
  std::int64_t takenUntilNs = std::numeric_limits<std::int64_t>::min();
  for (Exchange& operation : operations) {
    for (; kernel != kernels.end() && kernel->endNs + kToleranceNs < operation.startNs; ++kernel)
      joined.push_back(*kernel);
    // A kernel may carry several, so one that starts within the last kernel takes no later one.
    const std::int64_t earlyNs = operation.startNs < takenUntilNs ? 0 : kToleranceNs;
    if (kernel != kernels.end() && kernel->startNs - earlyNs <= operation.startNs) {
      takenUntilNs = kernel->endNs;
      operation.startNs = kernel->startNs;
      operation.endNs = kernel->endNs;
      operation.correlation = kernel->correlation;
      operation.unfinished = false;
      ++kernel;
    }
    joined.push_back(operation);
  }
  joined.insert(joined.end(), kernel, kernels.end());
  return joined;
}

}  // namespace weft

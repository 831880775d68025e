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
  for (Exchange& operation : operations) {
    for (; kernel != kernels.end() && kernel->endNs + kToleranceNs < operation.startNs; ++kernel)
      joined.push_back(*kernel);
    if (kernel != kernels.end() && kernel->startNs - kToleranceNs <= operation.startNs) {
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

#pragma once
#include <string>
#include <vector>

#include "engine/job/job.h"

namespace weft {

/// A layout rule that is broken, with layouts that keep it but may break others.
struct LayoutFault {
  std::vector<std::string> keys;
  std::string message;
  std::vector<Layout> repairs;
};

/// Checks `layout`, which stands in for `job.layout`, against the job's model and batch.
std::vector<LayoutFault> layoutFaults(const Job& job, const Layout& layout);

/// Shrinks `layout.microBatch`, if need be, until it divides a replica's share of the batch.
void fitMicroBatch(const Job& job, Layout& layout);

}  // namespace weft

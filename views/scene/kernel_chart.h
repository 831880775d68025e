#pragma once
#include "storage/run/analysis_rows.h"
#include "views/scene/chart.h"

namespace weft {

/// A bar for the total time of each kernel, longest first. A pick's item is the kernel's name, as a
/// std::string.
ChartPtr kernelChart(std::vector<KernelRow> kernels);

}  // namespace weft

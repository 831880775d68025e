#pragma once
#include "storage/run/run_reader.h"

namespace weft {

/// The model's FLOPs, forward and backward, that all ranks together get through in a second. Recomputation is
/// not counted. Nothing for a run that does not know its model.
std::optional<double> modelFlopsPerS(const RunReader& run, StepRange range = {});

/// The dense 16-bit peak of one rank's GPU. Nothing for another device or in fp32.
std::optional<double> peakFlopsPerS(const RunReader& run);

}  // namespace weft

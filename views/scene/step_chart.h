#pragma once
#include <map>

#include "storage/run/run_reader.h"
#include "views/scene/chart.h"

namespace weft {

/// How a run's steps took their time, and what they were made of.
struct StepHistory {
  struct Detail {
    std::optional<double> idleFraction;
    std::vector<double> shares;  ///< Of the forward FLOP, for each of `parts`; empty if not known.
  };

  std::vector<StepRow> steps;
  std::vector<std::string> parts;  ///< "llm" first, and then the encoders.
  /// Details take a row for each rank, so a long run has them only for every `stride`th step.
  std::int64_t stride = 1;
  std::map<std::int64_t, Detail> details;
};

StepHistory stepHistoryOf(const RunReader& run, StepRange range = {});

/// Step time and the modality mix over steps. A click selects a step, and a drag on the axis several.
ChartPtr stepChart(StepHistory history);

}  // namespace weft

#pragma once
#include "profiler/analysis/sampled_steps.h"

namespace weft {

/// Lengths `shortest` to `longest`, both included.
struct LengthBin {
  std::int64_t shortest = 0, longest = 0;
  std::int64_t whole = 0, split = 0;  ///< Inputs that ran on one rank, and on an encoder's sequence group.
  double cost = 0;
};

struct PartLengths {
  std::string part;
  std::vector<LengthBin> bins;  ///< Four to a doubling, shortest first; none is empty.
  std::int64_t count = 0, median = 0, longest = 0;
  std::optional<std::int64_t> shortestSplit;
};

struct SampleLengths {
  SampledSteps steps;
  std::vector<PartLengths> parts;  ///< "llm" first, then encoders by name.
  std::int64_t groupSize = 1;      ///< The ranks that share a long encoder input.
  std::int64_t threshold = 0;      ///< Longer encoder inputs are split; 0 if that is decided step by step.
};

/// Which passes over samples to look at.
struct SampleFilter {
  StepRange steps;
  std::vector<int> ranks;  ///< In order; passes that any of them has a share in, or all if there are none.
  std::string part;        ///< Empty for all.
  std::int64_t shortest = 0, longest = std::numeric_limits<std::int64_t>::max();
};

SampleLengths lengthsOf(const RunReader& run, const SampleFilter& filter);

struct SampleList {
  SampledSteps steps;
  std::vector<SampleRow> rows;  ///< Costliest first.
  std::int64_t matching = 0;    ///< In `steps`, those left out included.
};

SampleList costliestSamples(const RunReader& run, const SampleFilter& filter, std::size_t most);

}  // namespace weft

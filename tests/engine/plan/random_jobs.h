#pragma once
#include <random>

#include "engine/job/samples.h"

namespace weft {

using Random = std::mt19937_64;

/// A model with a picture and an audio encoder, whose sizes allow any grid of powers of two.
Job plannableJob();
/// A valid layout of at most `mostRanks` ranks, with any mix of features.
Job randomJob(Random& random, int mostRanks);

/// Full lanes of samples with log-normal lengths, of which about `mediaShare` have a picture or a clip.
StepSamples randomSamples(const Job& job, Random& random, double mediaShare = 0.7, double medianTokens = 24);

}  // namespace weft

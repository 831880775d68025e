#pragma once
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>

#include "engine/job/observer.h"
#include "storage/run/run_types.h"

namespace weft {

/// A simulated 1F1B job with a vision and an audio encoder and a shifting mix. Rank = stage·dp + replica.
struct SyntheticJob {
  int dp = 1, pp = 2;
  int microbatches = 8;
  std::int64_t firstStep = 0, steps = 20;
  bool multiplexed = true;             ///< Otherwise the encoders run on the first stage.
  bool balanced = true;                ///< Otherwise ranks get very different amounts of work.
  std::int64_t forwardNs = 4'000'000;  ///< One microbatch on one stage; backward takes twice as long.
  double encoderShare = 0.8;           ///< The encoders' work over the LLM's.
  std::int64_t linkNs = 100'000;
  double jitter = 0.03;
  int kernelsPerAction = 0;  ///< Spans nested in each forward and backward, for runs of many events.
  std::uint64_t seed = 1;
  std::int64_t startNs = 1'700'000'000'000'000'000;

  // Faults to plant.
  int slowRank = -1, slowStage = -1;
  double slowdown = 1.6;
  std::int64_t dataWaitNs = 0;    ///< Rank 0 waits so long for each step's samples.
  std::int64_t outlierStep = -1;  ///< In it, one forward of the last rank takes 50 times as long.

  bool live = true;  ///< Otherwise it is written faster, and cannot be read before it is finished.
  std::string label;
  RunState state = RunState::Finished;
  std::string message;

  int ranks() const { return dp * pp; }
};

/// A job of up to eight stages, with as many steps as it takes to pass `spans`.
SyntheticJob syntheticJobOf(double spans, int ranks, int kernelsPerAction);

RunDescription describeSyntheticJob(const SyntheticJob& job);

/// Reports the job to one observer a rank, as the engine would, and calls `afterStep` between steps.
void playSyntheticJob(const SyntheticJob& job, std::span<Observer* const> ranks,
                      const std::function<void(std::int64_t step)>& afterStep = {});

/// Writes a whole run file. `afterStep` is called after each commit, while the run is live.
void writeSyntheticRun(const std::filesystem::path& path, const SyntheticJob& job = {},
                       const std::function<void(std::int64_t step)>& afterStep = {});

}  // namespace weft

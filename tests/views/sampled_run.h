#pragma once
#include <cmath>

#include "profiler/analysis/run_recorder.h"
#include "tests/synthetic/synthetic_plan.h"

namespace weft {

inline constexpr int kSampledThreshold = 1500;

/// Three samples of heavy-tailed lengths for each microbatch. Their media go to the next replica's ranks.
inline void reportSamples(RunRecorder& recorder, const SyntheticJob& job, std::int64_t step) {
  constexpr int kPerMicrobatch = 3;
  for (int sample = 0; sample < job.dp * job.microbatches * kPerMicrobatch; ++sample) {
    const int lane = sample / kPerMicrobatch, replica = lane / job.microbatches;
    const int microbatch = lane % job.microbatches, stage = microbatch % job.pp;
    const double noise = syntheticNoise(job, step, sample, -5) + syntheticNoise(job, step, sample, -6);
    const bool picture = sample % kPerMicrobatch != 0;
    SampleInfo pass{.step = step,
                    .sample = sample,
                    .part = "llm",
                    .microbatch = microbatch,
                    .rank = replica,
                    .rankBefore = replica,
                    .length = std::llround(400 * std::exp2(1.4 * noise)),
                    .source = picture ? "pictures" : "speech",
                    .file = picture ? "/data/日本 <b>.jsonl" : "/data/speech.jsonl",
                    .line = 1 + step * 100000 + sample};
    pass.cost = 1e9 * static_cast<double>(pass.length);
    recorder.rank(pass.rank).sample(pass);
    pass.part = picture ? "vision" : "audio";
    pass.length *= 2;
    pass.rankBefore = stage * job.dp + replica;
    pass.rank = stage * job.dp + (replica + 1) % job.dp;
    if (pass.length > kSampledThreshold && job.dp % 2 == 0) {
      pass.ranks = 2;
      pass.rank -= pass.rank % 2;
    }
    recorder.rank(pass.rank).sample(pass);
  }
}

/// A synthetic run with all that the engine records of samples and memory, on nodes of `ranksPerNode`.
inline void writeSampledRun(const std::filesystem::path& path, const SyntheticJob& job, int ranksPerNode = 8,
                            const std::function<void(std::int64_t step)>& afterStep = {}) {
  RunDescription description = describeSyntheticJob(job);
  description.settings["layout.encoder.sp"] = "2";
  description.settings["layout.encoder.long_threshold"] = std::to_string(kSampledThreshold);
  RunWriter writer(path, description);
  RunRecorder recorder(writer);
  std::vector<Observer*> ranks;
  for (int rank = 0; rank < job.ranks(); ++rank) {
    recorder.rank(rank).setHost("node" + std::to_string(rank / ranksPerNode));
    recorder.rank(rank).fact("memory_bytes", std::to_string(std::int64_t{48} << 30));
    ranks.push_back(&recorder.rank(rank));
  }
  playSyntheticJob(job, ranks, [&](std::int64_t step) {
    reportSamples(recorder, job, step);
    for (int rank = 0; rank < job.ranks(); ++rank) {
      ranks[rank]->counter(step, "memory.state_bytes", 12e9);
      ranks[rank]->counter(step, "memory.encoder_peak_bytes",
                           1e9 * (4 + syntheticNoise(job, step, rank, -7)));
    }
    recorder.writeSteps(step);
    writer.commit();
    if (afterStep) afterStep(step);
  });
  writer.finish(RunState::Finished);
}

}  // namespace weft

#include "tests/synthetic/synthetic_step.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <stdexcept>

#include "tests/synthetic/synthetic_plan.h"

namespace weft {
namespace {

constexpr std::int64_t kGapNs = 2'000;

class StepPlayer {
public:
  StepPlayer(const SyntheticJob& job, std::int64_t step, std::int64_t startNs,
             std::span<Observer* const> observers)
      : job_(job), step_(step), startNs_(startNs) {
    for (int rank = 0; rank < job.ranks(); ++rank)
      ranks_.push_back({rank, observers[rank], planSyntheticRank(job, step, rank), startNs});
  }

  std::int64_t play() {
    for (bool moved = true; moved;) {
      moved = false;
      for (Rank& rank : ranks_)
        for (; rank.next < rank.plan.actions.size() && run(rank, rank.plan.actions[rank.next]); ++rank.next)
          moved = true;
    }
    std::int64_t endNs = 0;
    for (const Rank& rank : ranks_) {
      if (rank.next < rank.plan.actions.size()) throw std::logic_error("The synthetic schedule deadlocks.");
      report(rank);
      endNs = std::max(endNs, rank.timeNs);
    }
    return endNs;
  }

private:
  struct Rank {
    int index = 0;
    Observer* observer = nullptr;
    SyntheticPlan plan;
    std::int64_t timeNs = 0;
    std::size_t next = 0;
  };
  struct Posts {
    int count = 0;
    std::int64_t lastNs = 0;
  };

  /// Returns false for a wait that cannot end yet.
  bool run(Rank& rank, const SyntheticAction& action) {
    const SpanInfo& info = action.info;
    std::int64_t endNs = rank.timeNs + action.durNs;
    if (info.sequence >= 0) {
      Posts& posts = posts_[{info.communicator, info.sequence}];
      if (posts.count < action.posters) return false;
      if (info.kind == SpanKind::Post)
        posts = {posts.count + 1, std::max(posts.lastNs, rank.timeNs)};
      else
        endNs = std::max(rank.timeNs + kGapNs,
                         posts.lastNs + job_.linkNs * (info.traffic == "gradient" ? 10 : 1));
    }
    rank.observer->begin(SpanTrack::Main, info, rank.timeNs);
    if (info.part >= 0) addKernels(rank, info, action.durNs);
    rank.observer->end(SpanTrack::Main, endNs);
    rank.timeNs = endNs + kGapNs;

    if (info.kind == SpanKind::Post && info.peer >= 0)
      rank.observer->transfer(step_, info.traffic, info.peer, info.bytes);
    if (info.kind == SpanKind::Post && info.traffic == "gradient")
      rank.observer->transfer(step_, info.traffic, nextReplica(rank.index),
                              2 * info.bytes * (job_.dp - 1) / job_.dp);
    return true;
  }

  void addKernels(const Rank& rank, const SpanInfo& action, std::int64_t durNs) const {
    constexpr std::array kNames{"rms norm", "qkv projection", "attention", "output projection",
                                "feed-forward"};
    for (int index = 0; index < job_.kernelsPerAction; ++index) {
      const std::int64_t slotNs = durNs / job_.kernelsPerAction, startNs = rank.timeNs + index * slotNs;
      SpanInfo kernel = action;
      kernel.name = kNames[index % kNames.size()];
      const double used = 0.75 + 0.2 * syntheticNoise(job_, step_, rank.index, action.action * 65536 + index);
      rank.observer->begin(SpanTrack::Main, kernel, startNs);
      rank.observer->end(SpanTrack::Main, startNs + std::llround(used * static_cast<double>(slotNs)));
    }
  }

  int nextReplica(int rank) const { return rank / job_.dp * job_.dp + (rank + 1) % job_.dp; }

  void report(const Rank& rank) const {
    Observer& observer = *rank.observer;
    observer.begin(SpanTrack::Loader, {.name = "decode", .step = step_ + 1}, startNs_ + kGapNs);
    observer.end(SpanTrack::Loader, startNs_ + (rank.timeNs - startNs_) / 4);
    for (const LoadInfo& load : rank.plan.loads) observer.load(load);
    if (job_.balanced && job_.dp > 1)
      observer.transfer(step_, "reorder", nextReplica(rank.index),
                        std::llround(1e6 * (1.2 + syntheticNoise(job_, step_, rank.index, -1))));

    const auto step = static_cast<double>(step_);
    const double noise = syntheticNoise(job_, step_, -1, -1);
    const std::int64_t tokens = std::int64_t{job_.dp} * job_.microbatches * std::llround(4000 + 90 * noise);
    observer.stepFinished({step_, startNs_, rank.timeNs, 1.8 + 3.8 * std::exp(-step / 15) + 0.05 * noise,
                           0.6 + 2 / (1 + step) + 0.1 * noise, 3e-3 * std::min(1.0, (step + 1) / 10), tokens,
                           tokens * 2 / 3});
    const int stage = rank.index / job_.dp;
    observer.counter(step_, "memory.peak_bytes", 1e9 * (20 + 3 * (job_.pp - stage) + noise));
    const auto media = 0.6 * static_cast<double>(tokens);
    observer.counter(step_, "tokens.pictures", std::round(media * pictureShare(step_)));
    observer.counter(step_, "tokens.speech", std::round(media * (1 - pictureShare(step_))));
    observer.counter(step_, "tokens.text", static_cast<double>(tokens) - std::round(media));
  }

  const SyntheticJob& job_;
  std::int64_t step_, startNs_;
  std::vector<Rank> ranks_;
  std::map<std::pair<std::int64_t, std::int64_t>, Posts> posts_;
};

}  // namespace

std::int64_t playSyntheticStep(const SyntheticJob& job, std::int64_t step, std::int64_t startNs,
                               std::span<Observer* const> ranks) {
  return StepPlayer(job, step, startNs, ranks).play();
}

}  // namespace weft

#include "tests/synthetic/synthetic_plan.h"

#include <algorithm>
#include <cmath>

namespace weft {
namespace {

constexpr std::int64_t kPostNs = 8'000, kActivationBytes = 4 << 20, kGradientBytes = 64 << 20;
constexpr double kTokens = 4096, kFlopsPerNs = 3e5;

enum class Message : std::uint8_t { Activation, Gradient, Embedding, EmbeddingGradient };

/// Follows the joint pipeline: a unit is pp microbatches, and when multiplexed each stage encodes one of
/// them.
class RankPlanner {
public:
  RankPlanner(const SyntheticJob& job, std::int64_t step, int rank)
      : job_(job), step_(step), rank_(rank), stage_(rank / job.dp), replica_(rank % job.dp) {}

  SyntheticPlan plan() {
    const int count = job_.microbatches, pp = job_.pp;
    add({.kind = SpanKind::DataWait, .name = "wait data"}, 5'000 + (rank_ == 0 ? job_.dataWaitNs : 0));
    if (job_.multiplexed && stage_ < count) encode(stage_);
    const int warmUp = std::min(pp - 1 - stage_, count);
    for (int microbatch = 0; microbatch < warmUp; ++microbatch) forward(microbatch);
    for (int microbatch = 0; microbatch < count; ++microbatch) {
      if (microbatch + warmUp < count) forward(microbatch + warmUp);
      backward(microbatch);
      if (!job_.multiplexed) continue;
      if (microbatch % pp == 0 && microbatch + pp + stage_ < count) encode(microbatch + pp + stage_);
      for (int own = stage_; own < count; own += pp)
        if (std::min(own + pp, count - 1) == microbatch) encodeBackward(own);
    }
    if (job_.dp > 1)
      allReduce("all-reduce gradient", "wait all-reduce gradient", "gradient", 2 + stage_, job_.dp);
    if (job_.ranks() > 1)
      allReduce("all-reduce control", "wait all-reduce control", "control", 1, job_.ranks());
    compute("update", -1, 0.3);
    return std::move(plan_);
  }

private:
  /// How much work a microbatch holds, around 1. Salt 0 is the LLM's.
  double size(int microbatch, int salt, bool balanced) const {
    const double own = syntheticNoise(job_, step_, replica_ * 4096 + microbatch, salt);
    return balanced ? 1 + 0.03 * own : 1 + 0.3 * own + 0.5 * syntheticNoise(job_, step_, replica_, salt + 8);
  }
  double encoderWork(int microbatch, bool pictures, bool balanced) const {
    const double share = pictures ? pictureShare(step_) : 1 - pictureShare(step_);
    return job_.encoderShare * job_.pp * share * size(microbatch, pictures ? 1 : 2, balanced);
  }
  double llmWork(int microbatch) const {
    return size(microbatch, 0, job_.balanced) * (stage_ == job_.slowStage ? job_.slowdown : 1);
  }
  int rankAt(int stage) const { return stage * job_.dp + replica_; }
  int encoderStage(int microbatch) const { return job_.multiplexed ? microbatch % job_.pp : 0; }

  void add(SpanInfo info, std::int64_t durNs, int posters = 0) {
    info.step = step_;
    info.action = static_cast<int>(plan_.actions.size());
    plan_.actions.push_back({info, durNs, posters});
  }

  /// `work` is in forwards.
  void compute(std::string_view name, int microbatch, double work, int part = -1) {
    work *= 1 + job_.jitter * syntheticNoise(job_, step_, rank_, 100 + std::ssize(plan_.actions));
    if (rank_ == job_.slowRank) work *= job_.slowdown;
    if (step_ == job_.firstStep) work *= 1.5;
    add({.kind = SpanKind::Compute, .name = name, .microbatch = microbatch, .part = part},
        std::llround(work * static_cast<double>(job_.forwardNs)));
  }

  void addLoad(std::string_view part, int microbatch, double work, double workBefore, double scale) {
    const double flops = static_cast<double>(job_.forwardNs) * kFlopsPerNs;
    plan_.loads.push_back({step_, microbatch, part, static_cast<int>(1 + 6 * work / scale),
                           std::llround(kTokens * work / scale), work * flops,
                           std::llround(kTokens * workBefore / scale), workBefore * flops});
  }

  SpanInfo message(Message kind, int microbatch, int fromStage, int peerStage) const {
    const bool pipeline = kind == Message::Activation || kind == Message::Gradient;
    return {.kind = SpanKind::Post,
            .microbatch = microbatch,
            .traffic = pipeline ? "pipeline" : "reshard",
            .peer = rankAt(peerStage),
            .communicator = 0,
            .sequence = (std::int64_t{rankAt(fromStage)} * job_.microbatches + microbatch) * 4 +
                        static_cast<int>(kind),
            .bytes = pipeline ? kActivationBytes
                              : std::llround(kActivationBytes * 0.4 * size(microbatch, 1, false))};
  }
  void send(Message kind, int microbatch, int toStage) {
    if (toStage == stage_ || toStage < 0 || toStage >= job_.pp) return;
    SpanInfo info = message(kind, microbatch, stage_, toStage);
    info.name = info.traffic == "pipeline" ? "send pipeline" : "send reshard";
    add(info, kPostNs);
  }
  void receive(Message kind, int microbatch, int fromStage) {
    if (fromStage == stage_ || fromStage < 0 || fromStage >= job_.pp) return;
    SpanInfo info = message(kind, microbatch, fromStage, fromStage);
    info.kind = SpanKind::Wait;
    info.name = info.traffic == "pipeline" ? "wait recv pipeline" : "wait recv reshard";
    add(info, 0, 1);
  }
  void allReduce(std::string_view post, std::string_view wait, std::string_view traffic, int communicator,
                 int size) {
    SpanInfo info{.kind = SpanKind::Post,
                  .name = post,
                  .traffic = traffic,
                  .communicator = communicator,
                  .sequence = 0,
                  .bytes = traffic == "gradient" ? kGradientBytes : 16};
    add(info, kPostNs);
    info.kind = SpanKind::Wait;
    info.name = wait;
    add(info, 0, size);
  }

  void encode(int microbatch) {
    if (job_.encoderShare <= 0) return;
    for (const bool pictures : {true, false}) {
      const double work = encoderWork(microbatch, pictures, job_.balanced);
      compute(pictures ? "encode vision" : "encode audio", microbatch, work);
      addLoad(pictures ? "vision" : "audio", microbatch, work, encoderWork(microbatch, pictures, false),
              job_.pp);
    }
    send(Message::Embedding, microbatch, 0);
  }
  void encodeBackward(int microbatch) {
    if (job_.encoderShare <= 0) return;
    receive(Message::EmbeddingGradient, microbatch, 0);
    compute("encode backward vision", microbatch, 2 * encoderWork(microbatch, true, job_.balanced));
    compute("encode backward audio", microbatch, 2 * encoderWork(microbatch, false, job_.balanced));
  }
  void forward(int microbatch) {
    if (stage_ == 0 && !job_.multiplexed) encode(microbatch);
    if (stage_ == 0 && job_.encoderShare > 0)
      receive(Message::Embedding, microbatch, encoderStage(microbatch));
    receive(Message::Activation, microbatch, stage_ - 1);
    const bool outlier =
        step_ == job_.outlierStep && rank_ == job_.ranks() - 1 && microbatch == job_.microbatches / 2;
    compute("forward", microbatch, llmWork(microbatch) * (outlier ? 50 : 1), stage_);
    addLoad("llm", microbatch, size(microbatch, 0, job_.balanced), size(microbatch, 0, false), 1);
    send(Message::Activation, microbatch, stage_ + 1);
  }
  void backward(int microbatch) {
    receive(Message::Gradient, microbatch, stage_ + 1);
    compute("backward", microbatch, 2 * llmWork(microbatch), stage_);
    send(Message::Gradient, microbatch, stage_ - 1);
    if (stage_ == 0 && job_.encoderShare > 0)
      send(Message::EmbeddingGradient, microbatch, encoderStage(microbatch));
    if (stage_ == 0 && !job_.multiplexed) encodeBackward(microbatch);
  }

  const SyntheticJob& job_;
  std::int64_t step_;
  int rank_, stage_, replica_;
  SyntheticPlan plan_;
};

}  // namespace

SyntheticPlan planSyntheticRank(const SyntheticJob& job, std::int64_t step, int rank) {
  return RankPlanner(job, step, rank).plan();
}

double syntheticNoise(const SyntheticJob& job, std::int64_t step, std::int64_t a, std::int64_t b) {
  std::uint64_t bits = job.seed;
  for (const std::int64_t part : {step, a, b, std::int64_t{0}}) {
    bits = (bits + static_cast<std::uint64_t>(part) + 0x9E3779B97F4A7C15) * 0xBF58476D1CE4E5B9;
    bits ^= bits >> 31;
  }
  return std::ldexp(static_cast<double>(bits >> 11), -52) - 1;
}

double pictureShare(std::int64_t step) { return 0.25 + 0.5 * std::exp(-static_cast<double>(step) / 30); }

}  // namespace weft

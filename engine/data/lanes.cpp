#include "engine/data/lanes.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "engine/data/cursors.h"
#include "engine/data/shuffle.h"

namespace weft {
namespace {

/// How many samples of a source a lane holds back while it looks for one that fits.
constexpr std::size_t kLookAhead = 16;

struct Share {
  int source = 0;
  double share = 0;
};

std::vector<Share> sharesAt(const DataConfig& data, std::int64_t step) {
  std::vector<Share> shares;
  double total = 0;
  for (int source = 0; source < std::ssize(data.sources); ++source) {
    const double weight = data.sources[source].weightAt(step);
    if (weight > 0) shares.push_back({source, weight});
    total += weight;
  }
  if (shares.empty())
    throw std::invalid_argument(
        fmt::format("Every source has weight 0 at step {}. Give one a weight there.", step));
  for (Share& entry : shares) entry.share = std::max(entry.share / total, 1e-30);
  return shares;
}

}  // namespace

struct Lanes::State {
  Job job;
  const Dataset& dataset;
  Cursors cursors;
  std::vector<std::uint64_t> keys;  ///< Of each source: from the seed and its name, not its place in the job.

  Stream& streamOf(int source, int lane) { return cursors.sources[source].lanes[lane]; }

  /// Lanes take turns through a source's endless run of shuffled epochs, so together they see each sample
  /// once.
  std::int64_t sampleAt(int source, int lane, std::int64_t drawn) const {
    const std::uint64_t position = static_cast<std::uint64_t>(drawn) * job.train.globalBatch + lane;
    const std::uint64_t count = dataset.samples(source);
    return static_cast<std::int64_t>(
        shuffled(position % count, count, mixed(keys[source], position / count)));
  }

  /// Each lane starts a random fraction of a sample in debt. Otherwise all would draw a rare source in one
  /// step.
  void start(int source) {
    for (int lane = 0; lane < job.train.globalBatch; ++lane) {
      const std::optional<SamplePart> first = dataset.part(source, sampleAt(source, lane, 0));
      const double fraction = static_cast<double>(mixed(~keys[source], lane) >> 11) * 0x1p-53;
      cursors.sources[source].lanes.push_back({.credit = -fraction * (first ? first->shape.tokens : 1)});
    }
  }

  /// The waiting samples are measured again, since seq_len may have changed.
  void resume(int source) {
    for (Stream& stream : cursors.sources[source].lanes)
      for (const SamplePart& saved : std::exchange(stream.waiting, {})) {
        if (saved.shape.index >= dataset.samples(source))
          throw std::invalid_argument(
              "The checkpoint's data position is damaged. Resume from another checkpoint.");
        if (std::optional<SamplePart> part = dataset.part(source, saved.shape.index, saved.shape.firstToken))
          stream.waiting.push_back(std::move(*part));
      }
  }

  /// The source's oldest sample that fits, drawing more while few are waiting.
  std::optional<SampleShape> take(int source, int lane, int room, StepSamples& step) {
    Stream& stream = streamOf(source, lane);
    for (std::size_t i = 0; i < kLookAhead; ++i) {
      while (i == stream.waiting.size()) {
        if (std::optional<SamplePart> drawn = dataset.part(source, sampleAt(source, lane, stream.drawn++)))
          stream.waiting.push_back(std::move(*drawn));
        else
          ++step.skipped;
      }
      if (stream.waiting[i].shape.tokens > room) continue;
      SamplePart part = std::move(stream.waiting[i]);
      std::optional<SamplePart> rest;
      if (part.nextToken > 0) rest = dataset.part(source, part.shape.index, part.nextToken);
      if (rest)
        stream.waiting[i] = std::move(*rest);
      else
        stream.waiting.erase(stream.waiting.begin() + static_cast<std::ptrdiff_t>(i));
      if (part.isLong && part.shape.firstToken == 0)
        ++(job.data.longSamples == LongSamples::Split ? step.split : step.truncated);
      return std::move(part.shape);
    }
    return std::nullopt;
  }

  /// The source furthest behind its share goes first. Where its samples do not fit, another fills the gap,
  /// but only up to a sequence ahead of its own share, so that tight packing never bends the mix.
  std::optional<SampleShape> takeFairly(std::vector<Share>& shares, int lane, int room, StepSamples& step) {
    const auto lag = [&](const Share& entry) { return streamOf(entry.source, lane).credit / entry.share; };
    std::ranges::sort(shares, {}, [&](const Share& entry) { return std::pair(-lag(entry), entry.source); });
    const double limit = std::min(lag(shares.front()), 0.0) - job.train.seqLen;
    for (const Share& entry : shares) {
      if (lag(entry) < limit) break;
      if (std::optional<SampleShape> sample = take(entry.source, lane, room, step)) return sample;
    }
    return std::nullopt;
  }

  std::vector<SampleShape> pack(std::vector<Share>& shares, int lane, StepSamples& step) {
    std::vector<SampleShape> packed;
    for (int room = job.train.seqLen; room > 0;) {
      std::optional<SampleShape> sample = takeFairly(shares, lane, room, step);
      if (!sample) break;
      for (const Share& entry : shares)
        streamOf(entry.source, lane).credit +=
            (entry.share - (entry.source == sample->source ? 1 : 0)) * sample->tokens;
      room -= sample->tokens;
      packed.push_back(std::move(*sample));
    }
    return packed;
  }
};

Lanes::Lanes(const Job& job, const Dataset& dataset, std::string_view cursors)
    : state_(std::make_unique<State>(
          State{job, dataset, cursors.empty() ? Cursors{} : readCursors(job, cursors), {}})) {
  state_->cursors.sources.resize(job.data.sources.size());
  for (int source = 0; source < std::ssize(job.data.sources); ++source) {
    const SourceConfig& config = job.data.sources[source];
    state_->keys.push_back(XXH3_64bits_withSeed(config.name.data(), config.name.size(), job.train.seed));
    if (!config.isUsed()) continue;  // It keeps its place, in case it is turned on again.
    SourceCursor& cursor = state_->cursors.sources[source];
    const std::string hash = fmt::format("{:016x}", dataset.manifestHash(source));
    if (cursor.lanes.empty()) {
      cursor.manifestHash = hash;
      state_->start(source);
    } else if (cursor.manifestHash == hash) {
      state_->resume(source);
    } else {
      throw std::invalid_argument(
          fmt::format("{}: The manifest of data.sources.{} has changed since the checkpoint. "
                      "Restore it, or rename the source to read it from its start.",
                      config.path.string(), config.name));
    }
  }
}

Lanes::~Lanes() = default;

StepSamples Lanes::next() {
  StepSamples step{.step = state_->cursors.step};
  std::vector<Share> shares = sharesAt(state_->job.data, step.step);
  for (int lane = 0; lane < state_->job.train.globalBatch; ++lane)
    step.lanes.push_back(state_->pack(shares, lane, step));
  ++state_->cursors.step;
  return step;
}

std::string Lanes::cursors() const { return writeCursors(state_->job, state_->cursors); }

}  // namespace weft

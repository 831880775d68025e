#include "engine/runtime/step_loader.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/runtime/peer_calls.h"

namespace weft {
namespace {

std::int64_t fingerprintOf(const std::vector<PlacedSample>& samples) {
  constexpr std::int64_t kPrime = 1'000'000'007;
  std::int64_t hash = 0;
  for (const PlacedSample& sample : samples)
    for (const std::int64_t value :
         {sample.shape.index, std::int64_t{sample.shape.tokens}, std::int64_t{sample.lane}})
      hash = (hash * 1009 + value) % kPrime;
  return hash;
}

}  // namespace

StepLoader::StepLoader(const JobPlan& plan, int rank, const Dataset& dataset, std::string_view cursors,
                       Backend loaders, Observer& observer)
    : plan_(plan),
      rank_(rank),
      shard_(shardOf(plan.job, rank)),
      dataset_(dataset),
      lanes_(plan.job, dataset, cursors),
      loaders_(std::move(loaders)),
      tracer_(observer, SpanTrack::Loader) {}

std::unique_ptr<StepData> StepLoader::load(std::int64_t step) {
  const auto phase = [&](std::string_view name) {
    return Tracer::Span(tracer_, {.name = name, .step = step});
  };
  std::unique_ptr<StepData> data;
  {
    const auto span = phase("plan");
    const StepSamples drawn = lanes_.next();
    data = std::make_unique<StepData>(StepData{drawn, StepPlan(plan_, drawn)});
    data->actions = data->plan.actionsOf(rank_, shard_);
    data->cursors = lanes_.cursors();
  }
  const std::vector<ReorderPiece> pieces = reorderPieces(plan_, data->plan.assignment(), rank_);
  std::vector<int> failed;
  ByPeer outgoing;
  {
    const auto span = phase("decode");
    outgoing = decode(*data, pieces, failed);
    readTexts(*data);
  }
  const auto span = phase("reorder");
  agree(*data, failed);
  swap(*data, pieces, std::move(outgoing));
  return data;
}

StepLoader::ByPeer StepLoader::decode(const StepData& data, const std::vector<ReorderPiece>& pieces,
                                      std::vector<int>& failed) {
  const Assignment& assignment = data.plan.assignment();
  ByPeer outgoing;
  Bytes rows;
  int decoded = -1;
  for (const ReorderPiece& piece : pieces) {
    if (piece.from != rank_) continue;
    if (std::exchange(decoded, piece.item) != piece.item) {
      const EncoderItem& item = assignment.items[piece.item];
      rows.resize(item.slot.positions * inputRowBytes(plan_.job.encoders[item.slot.encoder]));
      try {
        dataset_.decode(assignment.samples[item.sample].shape, item.slot, rows);
      } catch (const MediaError& error) {
        tracer_.observer().log(LogLevel::Warning,
                               fmt::format("Step {} leaves a sample out. {}", data.drawn.step, error.what()));
        std::ranges::fill(rows, std::byte{0});
        failed.push_back(item.sample);
      }
    }
    Bytes& to = outgoing[piece.to];
    to.insert(to.end(), rows.begin() + piece.offset, rows.begin() + piece.offset + piece.bytes);
  }
  return outgoing;
}

void StepLoader::readTexts(StepData& data) const {
  const std::vector<PlacedSample>& samples = data.plan.assignment().samples;
  data.texts.resize(samples.size());
  if (!plan_.grid.runsLlm(rank_)) return;
  for (std::size_t i = 0; i < samples.size(); ++i)
    if (plan_.replicaOfLane(samples[i].lane) == plan_.grid.coordinatesOf(rank_).dp)
      data.texts[i] = dataset_.text(samples[i].shape);
}

void StepLoader::agree(StepData& data, const std::vector<int>& failed) {
  const std::vector<PlacedSample>& samples = data.plan.assignment().samples;
  if (loaders_) {
    // Checked apart, since ranks that disagree would also disagree on the size of what follows.
    const std::int64_t own = fingerprintOf(samples);
    const Tensor sum = at::tensor(own);
    sumOverRanks(*loaders_, sum, "compare samples");
    if (sum.item<std::int64_t>() != own * plan_.grid.ranks())
      throw std::runtime_error(fmt::format(
          "The ranks drew different samples for step {}. Give all of them the same data.", data.drawn.step));
  }

  data.targets.assign(samples.size(), 0);
  for (std::size_t i = 0; i < samples.size(); ++i)
    if (plan_.grid.rankAt({.dp = plan_.replicaOfLane(samples[i].lane)}) == rank_)
      data.targets[i] =
          std::ranges::count_if(data.texts[i].labels, [](std::int32_t label) { return label != kNoLabel; });
  for (const int sample : failed) data.targets[sample] = -plan_.job.train.seqLen - 1;  // Outweighs any count.
  if (loaders_)
    sumOverRanks(*loaders_, at::from_blob(data.targets.data(), {std::ssize(samples)}, at::kLong),
                 "count targets");
  for (std::size_t i = 0; i < samples.size(); ++i) {
    if (data.targets[i] >= 0) continue;
    ++data.undecodable;
    data.targets[i] = 0;
    std::ranges::fill(data.texts[i].labels, kNoLabel);
  }
}

void StepLoader::swap(StepData& data, const std::vector<ReorderPiece>& pieces, ByPeer outgoing) {
  ByPeer incoming;
  for (const ReorderPiece& piece : pieces)
    if (piece.to == rank_ && piece.from != rank_)
      incoming[piece.from].resize(incoming[piece.from].size() + piece.bytes);
  Bytes kept = std::move(outgoing[rank_]);
  outgoing.erase(rank_);

  withPeers("reorder", [&] {
    std::vector<PeerWork> works;
    for (ByPeer* side : {&incoming, &outgoing}) {
      for (auto& [peer, bytes] : *side) {
        std::vector<Tensor> tensors{at::from_blob(bytes.data(), {std::ssize(bytes)}, at::kByte)};
        works.push_back(side == &incoming ? loaders_->recv(tensors, peer, 0)
                                          : loaders_->send(tensors, peer, 0));
      }
    }
    for (const PeerWork& work : works) work->wait();
  });
  for (const auto& [peer, bytes] : outgoing)
    tracer_.observer().transfer(data.drawn.step, nameOf(TrafficKind::Reorder), peer, std::ssize(bytes));
  incoming[rank_] = std::move(kept);

  const Assignment& assignment = data.plan.assignment();
  const auto inputOf = [&](int index) -> EncoderInput& {
    const EncoderItem& item = assignment.items[index];
    return data.encoderInputs[{item.unit, !item.split(), item.slot.encoder}];
  };
  for (const int index : assignment.itemsOnRank[rank_]) inputOf(index).items.push_back(index);
  std::map<int, std::int64_t> taken;
  for (const ReorderPiece& piece : pieces) {
    if (piece.to != rank_) continue;
    const auto first = incoming[piece.from].begin() + taken[piece.from];
    Bytes& rows = inputOf(piece.item).rows;
    rows.insert(rows.end(), first, first + piece.bytes);
    taken[piece.from] += piece.bytes;
  }
}

}  // namespace weft

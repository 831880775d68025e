#include "profiler/analysis/rank_recorder.h"

namespace weft {
namespace {

std::string_view categoryOf(SpanKind kind) {
  return kSpanCategories[std::min<std::size_t>(static_cast<std::size_t>(kind), kSpanCategories.size() - 1)];
}

constexpr std::array<std::pair<TrackKind, std::string_view>, kSpanTracks> kTracks{
    {{TrackKind::Main, "main"}, {TrackKind::Thread, "loader"}, {TrackKind::Device, "device"}}};

std::size_t indexOf(SpanTrack track) { return static_cast<std::size_t>(track); }

}  // namespace

std::string_view toString(LogLevel level) {
  if (level == LogLevel::Info) return "info";
  return level == LogLevel::Warning ? "warning" : "error";
}

std::vector<ActionSpan>& RankRecorder::spansOf(SpanTrack track) {
  if (track == SpanTrack::Loader) return loaderSpans_;
  return track == SpanTrack::Main ? activity_.main : activity_.device;
}

std::string_view RankRecorder::keep(std::string_view text) {
  if (text.empty()) return {};
  const auto found = texts_.find(text);
  return found != texts_.end() ? *found : *texts_.emplace(text).first;
}

/// The wall clock can be set back, but spans must still nest.
std::int64_t RankRecorder::advance(Track& track, std::int64_t timeNs) {
  track.lastNs = std::max(track.lastNs, timeNs);
  lastTimeNs_ = std::max(lastTimeNs_, timeNs);
  return track.lastNs;
}

void RankRecorder::begin(SpanTrack track, const SpanInfo& span, std::int64_t timeNs) {
  Track& state = tracks_[indexOf(track)];
  if (state.id == TrackId{}) {
    const auto [kind, name] = kTracks[indexOf(track)];
    state.id = writer_.addTrack(rank_, kind, name, host_);
  }
  std::vector<ActionSpan>& spans = spansOf(track);
  state.step = std::max(state.step, span.step);
  state.open.push_back(spans.size());
  spans.push_back({span, advance(state, timeNs)});
  spans.back().info.name = keep(span.name);
  spans.back().info.traffic = keep(span.traffic);
}

void RankRecorder::end(SpanTrack track, std::int64_t timeNs) {
  if (!tracks_[indexOf(track)].open.empty()) close(track, timeNs, false);
}

void RankRecorder::close(SpanTrack track, std::int64_t timeNs, bool unfinished) {
  Track& state = tracks_[indexOf(track)];
  ActionSpan& span = spansOf(track)[state.open.back()];
  state.open.pop_back();
  span.endNs = advance(state, timeNs);
  const SpanInfo& info = span.info;
  writer_.addSpan({.track = state.id,
                   .depth = static_cast<int>(state.open.size()),
                   .name = writer_.intern(info.name),
                   .category = writer_.intern(categoryOf(info.kind)),
                   .startNs = span.startNs,
                   .durNs = span.endNs - span.startNs,
                   .step = info.step,
                   .microbatch = info.microbatch,
                   .part = info.part,
                   .action = info.action,
                   .traffic = writer_.intern(info.traffic),
                   .peer = info.peer,
                   .communicator = info.communicator,
                   .sequence = info.sequence,
                   .bytes = info.traffic.empty() && info.bytes == 0 ? -1 : info.bytes,
                   .unfinished = unfinished});
}

void RankRecorder::closeSpans(std::int64_t timeNs) {
  for (const SpanTrack track : {SpanTrack::Main, SpanTrack::Loader, SpanTrack::Device})
    while (!tracks_[indexOf(track)].open.empty()) close(track, isGone() ? lastTimeNs_ : timeNs, true);
}

void RankRecorder::stepFinished(const StepResult& result) {
  steps_.insert_or_assign(result.step, result);
  reportedStep_ = std::max(reportedStep_, result.step);
  reportNs_ = std::max(reportNs_, result.endNs);
  lastTimeNs_ = std::max(lastTimeNs_, result.endNs);
}

void RankRecorder::load(const LoadInfo& load) {
  writer_.addLoad({load.step, rank_, load.microbatch, std::string(load.part), load.samples, load.tokens,
                   load.cost, load.tokensBefore, load.costBefore});
}

void RankRecorder::sample(const SampleInfo& sample) {
  writer_.addSample({sample.step, sample.sample, std::string(sample.part), sample.item, sample.microbatch,
                     sample.rank, sample.ranks, sample.rankBefore, sample.length, sample.cost,
                     std::string(sample.source), std::string(sample.file),
                     sample.line > 0 ? sample.line : -1});
}

void RankRecorder::transfer(std::int64_t step, std::string_view traffic, int toRank, std::int64_t bytes) {
  writer_.addTransfer({step, std::string(traffic), rank_, toRank, bytes});
}

void RankRecorder::counter(std::int64_t step, std::string_view name, double value) {
  writer_.addCounter({std::string(name), rank_, step, reportNs_, value});
  if (name == kValidationLoss) news_.validationLoss = value;
}

void RankRecorder::fact(std::string_view key, std::string_view value) {
  writer_.setFact({rank_, std::string(key), std::string(value)});
}

void RankRecorder::log(LogLevel level, std::string_view message) {
  news_.logs.push_back({0, reportNs_, rank_, std::string(toString(level)), std::string(message)});
  writer_.addLog(news_.logs.back());
  if (level == LogLevel::Error) lastError_ = message;
}

void RankRecorder::checkpointSaved(std::int64_t nextStep, std::string_view folder) {
  news_.checkpoints.push_back({nextStep, reportNs_, std::string(folder)});
  writer_.addCheckpoint(news_.checkpoints.back());
}

void RankRecorder::loaderSpan(const LoaderSpan& span) {
  Track& track = loaderTracks_[keep(span.track)];
  if (track.id == TrackId{}) track.id = writer_.addTrack(rank_, TrackKind::Thread, span.track, host_);
  const std::int64_t startNs = advance(track, span.startNs);
  writer_.addSpan({.track = track.id,
                   .name = writer_.intern(span.name),
                   .category = writer_.intern(categoryOf(SpanKind::Host)),
                   .startNs = startNs,
                   .durNs = advance(track, span.endNs) - startNs,
                   .step = span.step,
                   .bytes = span.bytes > 0 ? span.bytes : -1});
}

void RankRecorder::gap(int stream) {
  if (stream >= 0 && stream < kSpanTracks)
    for (const Track& track = tracks_[stream]; !track.open.empty();)
      close(static_cast<SpanTrack>(stream), track.lastNs, true);
  hadGap_ = true;
}

const StepDigest* RankRecorder::digestOf(std::int64_t step) const {
  const auto found = digests_.find(step);
  return found != digests_.end() ? &found->second : nullptr;
}

bool RankRecorder::lacksSpans(std::int64_t step) const {
  const StepDigest* digest = digestOf(step);
  if (digest == nullptr) return hadGap_ && !isGone();
  std::int64_t computeSpans = 0;
  for (const ActionSpan& span : activity_.work()) {
    if (span.info.kind != SpanKind::Compute) continue;
    if (span.info.step > step) break;
    computeSpans += span.info.step == step ? 1 : 0;
  }
  return computeSpans < digest->computeSpans;
}

std::int64_t RankRecorder::spansPassedStep() const {
  const Track &main = tracks_[indexOf(SpanTrack::Main)], &device = tracks_[indexOf(SpanTrack::Device)];
  return (device.id == TrackId{} ? main.step : std::min(main.step, device.step)) - 1;
}

std::int64_t RankRecorder::noteLoss() {
  const SpanTrack work =
      tracks_[indexOf(SpanTrack::Device)].id == TrackId{} ? SpanTrack::Main : SpanTrack::Device;
  activity_.lostFromNs = std::min(activity_.lostFromNs, tracks_[indexOf(work)].lastNs);
  return activity_.lostFromNs;
}

void RankRecorder::forget(const StepRow& step) {
  steps_.erase(steps_.begin(), steps_.upper_bound(step.step));
  digests_.erase(digests_.begin(), digests_.upper_bound(step.step));
  for (const SpanTrack track : {SpanTrack::Main, SpanTrack::Loader, SpanTrack::Device}) {
    std::vector<ActionSpan>& spans = spansOf(track);
    std::erase_if(spans, [&](const ActionSpan& span) {
      return span.endNs <= step.endNs && span.info.step <= step.step;
    });
    std::vector<std::size_t>& open = tracks_[indexOf(track)].open;
    open.clear();
    for (std::size_t index = 0; index < spans.size(); ++index)
      if (spans[index].endNs == kNeverEnded) open.push_back(index);
  }
}

std::optional<SpanRow> RankRecorder::openSpan() const {
  for (const SpanTrack track : {SpanTrack::Device, SpanTrack::Main}) {
    const Track& state = tracks_[indexOf(track)];
    if (state.open.empty() || isGone()) continue;
    const auto& [info, startNs, endNs] =
        (track == SpanTrack::Main ? activity_.main : activity_.device)[state.open.back()];
    return SpanRow{.rank = rank_,
                   .track = state.id,
                   .depth = static_cast<int>(state.open.size()) - 1,
                   .name = std::string(info.name),
                   .category = std::string(categoryOf(info.kind)),
                   .startNs = startNs,
                   .step = info.step,
                   .microbatch = info.microbatch,
                   .part = info.part,
                   .action = info.action,
                   .traffic = std::string(info.traffic),
                   .peer = info.peer,
                   .communicator = info.communicator,
                   .sequence = info.sequence,
                   .bytes = info.bytes,
                   .unfinished = true};
  }
  return std::nullopt;
}

}  // namespace weft

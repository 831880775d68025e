#include "profiler/import/staging/span_storer.h"

#include "storage/run/schema.h"

namespace weft {
namespace {

void reject(ImportedFile& file, std::string_view reason, int events) {
  if (events > 0) file.rejected[std::string(reason)] += events;
}

/// With no better sign: the process's first thread, or else its busiest.
const TraceThread* mainThreadOf(const std::vector<const TraceThread*>& threads) {
  const auto merit = [](const TraceThread* thread) {
    const TrackPlace& place = thread->place;
    return std::tuple(thread->kind == TrackKind::Main, thread->kind == TrackKind::Thread && place.device < 0,
                      place.tid >= 0 && place.tid == place.pid, thread->spans);
  };
  const auto best = std::ranges::max_element(threads, {}, merit);
  return best != threads.end() && (*best)->kind != TrackKind::Device ? *best : nullptr;
}

}  // namespace

bool isStorable(std::int64_t startNs, std::int64_t durNs) {
  return durNs <= kMaxTimeNs && startNs > -kMaxTimeNs &&
         startNs < kMaxTimeNs - std::max<std::int64_t>(durNs, 0);
}

SpanStorer::SpanStorer(RunWriter& writer, const std::deque<TraceProcess>& processes,
                       const std::deque<TraceThread>& threads, const std::filesystem::path& scratchFolder,
                       std::size_t memoryBytes)
    : writer_(writer), threads_(threads), tracks_(threads.size()), stops_(scratchFolder, memoryBytes) {
  std::map<int, std::vector<const TraceThread*>> byRank;
  for (const TraceThread& thread : threads)
    if (thread.spans > 0) byRank[*thread.process->rank].push_back(&thread);
  for (const TraceProcess& process : processes) addTracks(process, byRank[*process.rank]);
}

void SpanStorer::addTracks(const TraceProcess& process, std::vector<const TraceThread*>& threads) {
  const int rank = *process.rank;
  if (threads.empty()) writer_.addTrack(rank, TrackKind::Main, "no spans", process.host);
  std::ranges::sort(threads, {}, [](const TraceThread* thread) {
    return std::tuple(thread->place.device, thread->place.pid < 0, thread->place.pid, thread->order,
                      thread->id);
  });
  const TraceThread* main = mainThreadOf(threads);
  std::int64_t& endNs = endNs_[&process] = -kMaxTimeNs;
  for (const TraceThread* thread : threads) {
    tracks_[thread->id] = writer_.addTrack(rank, thread == main ? TrackKind::Main : thread->kind,
                                           thread->name, process.host, thread->place);
    endNs = std::max(endNs, thread->endNs);
  }
  for (const auto& [key, value] : process.facts) writer_.setFact({rank, key, value});
  if (process.cutAtNs && isStorable(*process.cutAtNs, 0) && !threads.empty()) {
    const std::int64_t baseNs = process.baseNs.value_or(0);
    writer_.addLoss({.rank = rank,
                     .startNs = baseNs + std::min(*process.cutAtNs, endNs),
                     .endNs = baseNs + endNs,
                     .reason = "The trace ends early."});
  }
}

void SpanStorer::add(const Item& item) {
  const TraceThread& thread = threads_[static_cast<std::size_t>(item.span.track)];
  if (&thread != thread_) leaveThread();
  thread_ = &thread;
  if (item.isFlow)
    addPoint(item, thread);
  else
    addSpan(item, thread);
}

void SpanStorer::addSpan(Item item, const TraceThread& thread) {
  NewSpan& span = item.span;
  const TraceProcess& process = *thread.process;
  if (span.unfinished) span.durNs = endNs_[&process] - span.startNs;
  span.startNs += process.baseNs.value_or(0);
  if (!isStorable(span.startNs, span.durNs)) return reject(*process.file, kTimeOutOfRange, item.events);

  std::size_t depth = 0;
  while (depth < lastOfDepth_.size() && lastOfDepth_[depth].endNs > span.startNs) ++depth;
  if (depth == kMaxDepth) return reject(*process.file, kNestedTooDeep, item.events);
  if (depth == lastOfDepth_.size()) lastOfDepth_.emplace_back();
  span.track = tracks_[thread.id];
  span.depth = static_cast<int>(depth);
  if (span.part < 0) span.part = thread.part;
  lastOfDepth_[depth] = {writer_.addSpan(span), span.startNs + span.durNs};
  process.file->stored += item.events;

  for (const Item& point : awaitingSpan_) bind(point, &lastOfDepth_[depth].ref);
  awaitingSpan_.clear();
}

void SpanStorer::addPoint(const Item& point, const TraceThread& thread) {
  if (point.bindsToNext) {
    if (awaitingSpan_.size() == kMaxDepth) return bind(point, nullptr);
    return awaitingSpan_.push_back(point);
  }
  const std::int64_t timeNs = point.span.startNs + thread.process->baseNs.value_or(0);
  const Placed* innermost = nullptr;
  for (const Placed& placed : lastOfDepth_)
    if (placed.endNs >= timeNs && (innermost == nullptr || placed.ref.startNs >= innermost->ref.startNs))
      innermost = &placed;
  bind(point, innermost == nullptr ? nullptr : &innermost->ref);
}

void SpanStorer::bind(const Item& point, const SpanRef* span) {
  ImportedFile* file = thread_->process->file;
  if (span == nullptr) return reject(*file, "a flow with no span at that time", point.events);
  stops_.add(
      {point.span.correlation, point.span.startNs, *span, file, point.span.name, point.role, point.events});
}

void SpanStorer::leaveThread() {
  for (const Item& point : awaitingSpan_) bind(point, nullptr);
  awaitingSpan_.clear();
  lastOfDepth_.clear();
}

void SpanStorer::joinStops() {
  using Role = FlowPoint::Role;
  std::optional<Stop> last;
  bool lastIsJoined = false;
  const auto settleLast = [&] {
    if (!last) return;
    if (lastIsJoined)
      last->file->stored += last->events;
    else
      reject(*last->file, "a flow with only one end", last->events);
  };
  stops_.drain([&](const Stop& stop) {
    const bool joins =
        last && last->flow == stop.flow && last->role != Role::Finish && stop.role != Role::Start;
    if (joins) writer_.addFlow(last->span, stop.span, stop.name);
    lastIsJoined |= joins;
    settleLast();
    last = stop;
    lastIsJoined = joins;
  });
  settleLast();
}

void SpanStorer::finish() {
  leaveThread();
  joinStops();
}

}  // namespace weft

#include "profiler/collect/host_activity.h"

#include <fmt/core.h>

#include <algorithm>

namespace weft::capture {
namespace {

/// Deeper ranges are a push without its pop.
constexpr std::size_t kMostOpen = 512;

/// The value in force at `timeNs`, in a history of (time, value).
template <class Value>
Value valueAt(const std::deque<std::pair<std::int64_t, Value>>& history, std::int64_t timeNs, Value before) {
  const auto later = std::ranges::upper_bound(history, timeNs, {}, &std::pair<std::int64_t, Value>::first);
  return later == history.begin() ? before : std::prev(later)->second;
}

template <class Value>
void extend(std::deque<std::pair<std::int64_t, Value>>& history, std::int64_t timeNs, Value value) {
  history.emplace_back(history.empty() ? timeNs : std::max(timeNs, history.back().first), value);
  if (history.size() > Passes::kMostHeld) history.pop_front();
}

}  // namespace

std::string_view HostActivity::keep(std::string_view text) {
  const auto found = texts_.find(text);
  return found != texts_.end() ? *found : *texts_.emplace(text).first;
}

void HostActivity::take(int stream, const Thread& event) {
  if (const auto ended = threadOfStream_.find(stream); ended != threadOfStream_.end()) {
    const auto& history = threads_[ended->second].history;
    closeThread(ended->second, history.empty() ? 0 : history.back().first);
  }
  threadOfStream_[stream] = event.thread;
}

void HostActivity::take(int stream, const RangePush& event) {
  push(stream,
       {.domain = event.domain, .level = event.level, .startNs = event.time.value, .name = event.name});
}

void HostActivity::take(int stream, const ActionPush& event) {
  push(stream, {kActionDomain, event.level, 0, event.time.value, event.name, event.microbatch, event.action});
}

void HostActivity::push(int stream, Range range) {
  tracks_.rank();  // Now, before a child that was forked in this range asks for it.
  ThreadState& state = threads_[threadOfStream_[stream]];
  if (state.open.size() >= kMostOpen) {
    ++tracks_.refused;
    return;
  }
  range.name = keep(range.name);
  for (const Range& outer : state.open)
    if (outer.domain != kActionDomain) range.depth = outer.depth + 1;
  state.open.push_back(range);
  remember(state, range.startNs);
}

void HostActivity::take(int stream, const RangePop& event) {
  const std::int64_t thread = threadOfStream_[stream];
  ThreadState& state = threads_[thread];
  const auto range = std::ranges::find_if(state.open, [&](const Range& open) {
    return open.domain == event.domain && open.level == event.level;
  });
  if (range == state.open.end()) return;
  write(thread, *range, event.time.value, false);
  state.open.erase(range);
  remember(state, event.time.value);
}

void HostActivity::remember(ThreadState& state, std::int64_t timeNs) {
  Cause cause;
  for (const Range& range : state.open) {
    if (range.domain != kActionDomain)
      cause.range = range.name;
    else if (range.action >= 0 || cause.action < 0)  // A collective inside an action belongs to it.
      cause = {cause.range, range.name, range.microbatch, range.action};
  }
  extend(state.history, timeNs, cause);
}

void HostActivity::write(std::int64_t thread, const Range& range, std::int64_t endNs, bool unfinished) {
  if (range.domain == kActionDomain) return;
  write({thread < 0 ? TrackKey::Kind::OpenRanges : TrackKey::Kind::Ranges, thread}, range.name,
        {.depth = range.depth,
         .category = tracks_.intern(range.domain == kApiDomain ? "range" : "nvtx"),
         .startNs = range.startNs,
         .durNs = std::max<std::int64_t>(endNs - range.startNs, 0),
         .unfinished = unfinished});
}

void HostActivity::write(const TrackKey& track, std::string_view name, NewSpan span) {
  span.name = tracks_.intern(name);
  spans_.push_back({tracks_.passes.now, track, span});
}

void HostActivity::take(int /*stream*/, const RangeStart& event) {
  if (started_.size() >= Passes::kMostHeld)
    ++tracks_.refused;
  else
    started_[event.id] = {.domain = kNvtxDomain, .startNs = event.time.value, .name = keep(event.name)};
}

void HostActivity::take(int /*stream*/, const RangeEnd& event) {
  if (const auto range = started_.extract(event.id)) write(-1, range.mapped(), event.time.value, false);
}

void HostActivity::take(int stream, const Mark& event) {
  const std::int64_t thread = threadOfStream_[stream];
  const auto depth = std::ranges::count_if(threads_[thread].open,
                                           [](const Range& open) { return open.domain != kActionDomain; });
  write({TrackKey::Kind::Ranges, thread}, event.name,
        {.depth = static_cast<int>(depth),
         .category = tracks_.intern("mark"),
         .startNs = event.time.value,
         .instant = true});
}

void HostActivity::take(int /*stream*/, const Counter& event) {
  counters_.push_back({tracks_.passes.now, {std::string(event.name), 0, -1, event.time.value, event.value}});
}

void HostActivity::take(int /*stream*/, const StepBegin& event) {
  tracks_.rank();
  extend(steps_, event.time.value, std::max<std::int64_t>(event.step, -1));
}

void HostActivity::take(int /*stream*/, const StepEnd& event) { endStep(event.time.value, false); }

void HostActivity::pause(std::int64_t timeNs) { extend(steps_, timeNs, std::int64_t{-1}); }

void HostActivity::endStep(std::int64_t timeNs, bool unfinished) {
  if (steps_.empty() || steps_.back().second < 0) return;
  const auto [startNs, step] = steps_.back();
  if (tracks_.job.role == CaptureRole::Whole)
    write({TrackKey::Kind::Steps}, fmt::format("step {}", step),
          {.category = tracks_.intern(unfinished ? "unfinished_step" : "step"),
           .startNs = startNs,
           .durNs = std::max<std::int64_t>(timeNs - startNs, 0),
           .step = step,
           .unfinished = unfinished});
  pause(timeNs);
}

void HostActivity::closeThread(std::int64_t thread, std::int64_t timeNs) {
  ThreadState& state = threads_[thread];
  for (const Range& range : std::exchange(state.open, {})) write(thread, range, timeNs, true);
}

void HostActivity::close(std::int64_t timeNs, bool orderly) {
  for (const auto& [thread, state] : threads_) closeThread(thread, timeNs);
  for (const auto& [id, range] : std::exchange(started_, {})) write(-1, range, timeNs, true);
  endStep(timeNs, !orderly);
}

void HostActivity::settle() {
  const Passes& passes = tracks_.passes;
  for (; !spans_.empty() && passes.settled(spans_.front().pass); spans_.pop_front()) {
    auto& [pass, track, span] = spans_.front();
    // A range that holds several steps belongs to none.
    const std::int64_t first = stepAt(span.startNs), last = stepAt(span.startNs + span.durNs);
    if (span.step < 0 && (first == last || last < 0)) span.step = first;
    tracks_.add(track, span);
  }
  for (; !counters_.empty() && passes.settled(counters_.front().first); counters_.pop_front()) {
    CounterRow& counter = counters_.front().second;
    counter.rank = tracks_.rank();
    counter.step = stepAt(counter.timeNs);
    tracks_.job.writer.addCounter(counter);
  }
}

std::int64_t HostActivity::stepAt(std::int64_t timeNs) const {
  return valueAt(steps_, timeNs, std::int64_t{-1});
}

Cause HostActivity::ownCauseAt(std::int64_t thread, std::int64_t timeNs) const {
  const auto state = threads_.find(thread);
  return state == threads_.end() ? Cause{} : valueAt(state->second.history, timeNs, Cause{});
}

Cause HostActivity::causeAt(std::int64_t thread, std::int64_t timeNs) const {
  const Cause own = ownCauseAt(thread, timeNs), main = ownCauseAt(tracks_.source.pid, timeNs);
  Cause cause = own.actionName.empty() ? main : own;
  cause.range = own.range.empty() ? main.range : own.range;
  return cause;
}

}  // namespace weft::capture

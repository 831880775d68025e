#include "profiler/analysis/trace/kernel_activity.h"

namespace weft {
namespace {

Interval clipped(Interval interval, Interval window) {
  return {std::max(interval.startNs, window.startNs), std::min(interval.endNs, window.endNs)};
}

SpanInfo partIn(const Exchange& exchange, SpanKind kind) {
  const std::string_view traffic = exchange.operation.empty() ? "collective" : exchange.operation;
  return {.kind = kind, .traffic = traffic, .communicator = 1, .sequence = exchange.match};
}

/// Numbers compute by the collectives before it, so that a replay can compare ranks between them.
void numberSections(std::vector<ActionSpan>& spans) {
  int section = 0;
  for (ActionSpan& span : spans) {
    if (span.info.kind == SpanKind::Post) ++section;
    span.info.action = section;
  }
}

}  // namespace

void KernelActivity::advanceTo(Interval window) {
  for (; nextWork_ < rank_.work.size(); ++nextWork_) {
    const TraceWork& work = rank_.work[nextWork_];
    // A gap is the host's doing only if the work that ends it had not been launched when it began.
    const bool queued = onDevice_ && nextWork_ > 0 && work.startNs > reachNs_ && work.launchNs <= reachNs_;
    if (queued && (queuedGaps_.empty() || queuedGaps_.back().endNs != work.startNs))
      queuedGaps_.push_back({reachNs_, work.startNs});
    if (work.startNs >= window.endNs) break;
    reachNs_ = std::max(reachNs_, work.endNs);
    if (work.endNs > window.startNs) work_.push_back(work);
  }
  for (; nextExchange_ < rank_.exchanges.size() && rank_.exchanges[nextExchange_].startNs < window.endNs;
       ++nextExchange_)
    exchanges_.push_back(rank_.exchanges[nextExchange_]);
  const auto isOver = [&window](const Interval& interval) { return interval.endNs <= window.startNs; };
  std::erase_if(work_, isOver);
  std::erase_if(exchanges_, isOver);
  std::erase_if(queuedGaps_, isOver);
}

TimeSet KernelActivity::unexplainedIn(Interval window) const {
  std::vector<Interval> all = queuedGaps_;
  all.insert(all.end(), rank_.lost.parts().begin(), rank_.lost.parts().end());
  std::ranges::sort(all, {}, &Interval::startNs);
  TimeSet unexplained;
  for (const Interval& interval : all) unexplained.add(clipped(interval, window));
  return unexplained;
}

RankActivity KernelActivity::during(Interval window) {
  advanceTo(window);
  TimeSet compute, working, busy;
  for (const TraceWork& work : work_) {
    const Interval times = clipped(work, window);
    busy.add(times);
    if (work.role != WorkRole::Communication) working.add(times);
    if (work.role == WorkRole::Compute) compute.add(times);
  }
  RankActivity activity;
  // Without kernels, not even its communication is known to be exposed.
  if (rank_.work.empty()) activity.lostFromNs = window.startNs;
  const auto addAs = [&activity](const SpanInfo& info) {
    return
        [&activity, info](Interval times) { activity.device.push_back({info, times.startNs, times.endNs}); };
  };
  std::int64_t coveredNs = window.startNs;
  for (const Exchange& exchange : exchanges_) {
    const Interval times = clipped(exchange, window);
    if (exchange.match >= 0) addAs(partIn(exchange, SpanKind::Post))({times.startNs, times.startNs});
    working.forEachGap({std::max(times.startNs, coveredNs), times.endNs},
                       addAs(partIn(exchange, SpanKind::Wait)));
    coveredNs = std::max(coveredNs, times.endNs);
  }
  std::ranges::for_each(compute.parts(), addAs({.kind = SpanKind::Compute, .name = "compute"}));
  for (const Interval& part : working.parts())
    compute.forEachGap(part, addAs({.kind = SpanKind::Compute, .name = "copy"}));
  const TimeSet unexplained = unexplainedIn(window);
  for (const Interval& part : unexplained.parts()) busy.forEachGap(part, addAs({.kind = SpanKind::Wait}));
  std::ranges::sort(activity.device, {},
                    [](const ActionSpan& span) { return std::pair(span.startNs, span.endNs); });
  numberSections(activity.device);

  const std::vector<Interval>& waits = rank_.dataWaits.parts();
  auto wait = std::ranges::upper_bound(waits, window.startNs, {}, &Interval::endNs);
  for (; wait != waits.end() && wait->startNs < window.endNs; ++wait)
    activity.main.push_back({{.kind = SpanKind::DataWait}, wait->startNs, wait->endNs});
  return activity;
}

}  // namespace weft

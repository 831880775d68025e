#include "profiler/analysis/trace/kernel_steps.h"

namespace weft {

StepRow foreignStep(std::int64_t step, Interval times) {
  constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
  return {step, times.startNs, times.endNs, kUnknown, kUnknown, kUnknown, -1, -1};
}

std::vector<StepRow> markedSteps(const Trace& trace) {
  std::map<std::int64_t, Interval> extents;
  for (const RankTrace& rank : trace.ranks) {
    std::map<std::int64_t, std::int64_t> stepFrom;
    for (const auto& [step, mark] : rank.stepMarks) {
      Interval& extent = extents.try_emplace(step, mark).first->second;
      extent = {std::min(extent.startNs, mark.startNs), std::max(extent.endNs, mark.endNs)};
      stepFrom[mark.startNs] = step;
    }
    for (const Work& work : rank.work) {
      const auto after = stepFrom.upper_bound(work.launchNs);
      if (after == stepFrom.begin()) continue;
      const std::int64_t step = std::prev(after)->second;
      if (work.launchNs <= rank.stepMarks.at(step).endNs)
        extents[step].endNs = std::max(extents[step].endNs, work.endNs);
    }
  }
  std::vector<StepRow> steps;
  for (auto [step, extent] : extents) {
    if (!steps.empty() && (step == steps.back().step + 1 || extent.startNs < steps.back().endNs))
      extent.startNs = steps.back().endNs;
    steps.push_back(foreignStep(step, {extent.startNs, std::max(extent.startNs, extent.endNs)}));
  }
  return steps;
}

KernelActivity::KernelActivity(const RankTrace& rank, bool onDevice) {
  for (const Interval& wait : rank.dataWaits) dataWaits_.add(wait);
  TimeSet compute, working, busy;
  for (const Work& work : rank.work) {
    busy.add(work);
    if (work.role != WorkRole::Communication) working.add(work);
    if (work.role == WorkRole::Compute) compute.add(work);
  }
  for (const Interval& part : compute.parts()) pieces_.push_back({part, Kind::Compute});
  for (const Interval& part : working.parts())
    compute.forEachGap(part, [this](Interval copy) { pieces_.push_back({copy, Kind::Copy}); });
  std::int64_t coveredNs = std::numeric_limits<std::int64_t>::min();
  for (const Exchange& exchange : rank.exchanges) {
    if (exchange.endNs > coveredNs)
      working.forEachGap({std::max(exchange.startNs, coveredNs), exchange.endNs}, [&](Interval exposed) {
        pieces_.push_back({exposed, Kind::Exposed, exchange.match});
      });
    coveredNs = std::max(coveredNs, exchange.endNs);
    if (exchange.match >= 0) arrivals_.emplace_back(exchange.startNs, exchange.match);
  }
  if (onDevice) addGaps(rank, busy);
  std::ranges::sort(pieces_, {}, &Piece::startNs);
}

/// A gap is the host's doing, and needs no piece, if the work that ends it had not been launched when it
/// began.
void KernelActivity::addGaps(const RankTrace& rank, const TimeSet& busy) {
  const std::vector<Interval>& parts = busy.parts();
  for (std::size_t index = 1; index < parts.size(); ++index) {
    const Interval gap{parts[index - 1].endNs, parts[index].startNs};
    if (std::ranges::lower_bound(rank.work, gap.endNs, {}, &Work::startNs)->launchNs <= gap.startNs)
      pieces_.push_back({gap, Kind::Unexplained});
  }
}

RankActivity KernelActivity::during(const StepRow& step) const {
  RankActivity activity;
  const auto meetingOf = [](SpanKind kind, int match) {
    return SpanInfo{.kind = kind, .traffic = "collective", .communicator = 1, .sequence = match};
  };
  // Compute is numbered by the collectives before it, so that a replay can compare ranks between them.
  int section = 0;
  auto arrival = std::ranges::lower_bound(arrivals_, std::pair(step.startNs, 0));
  const auto arriveUntil = [&](std::int64_t timeNs) {
    for (; arrival != arrivals_.end() && arrival->first <= timeNs; ++arrival, ++section)
      activity.device.push_back({meetingOf(SpanKind::Post, arrival->second), arrival->first, arrival->first});
  };
  auto piece = std::ranges::upper_bound(pieces_, step.startNs, {}, &Piece::endNs);
  for (; piece != pieces_.end() && piece->startNs < step.endNs; ++piece) {
    arriveUntil(piece->startNs);
    SpanInfo info{
        .kind = SpanKind::Compute, .name = piece->kind == Kind::Copy ? "copy" : "compute", .action = section};
    if (piece->kind == Kind::Exposed) info = meetingOf(SpanKind::Wait, piece->match);
    if (piece->kind == Kind::Unexplained) info = {.kind = SpanKind::Wait};
    activity.device.push_back(
        {info, std::max(piece->startNs, step.startNs), std::min(piece->endNs, step.endNs)});
  }
  arriveUntil(step.endNs);

  const std::vector<Interval>& waits = dataWaits_.parts();
  auto wait = std::ranges::upper_bound(waits, step.startNs, {}, &Interval::endNs);
  for (; wait != waits.end() && wait->startNs < step.endNs; ++wait)
    activity.main.push_back({{.kind = SpanKind::DataWait}, wait->startNs, wait->endNs});
  return activity;
}

}  // namespace weft

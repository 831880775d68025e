#include "profiler/analysis/trace/device_totals.h"

#include <array>

namespace weft {
namespace {

/// The length of a union of intervals that come in the order of their starts.
struct Cover {
  std::int64_t lengthNs = 0, reachNs = std::numeric_limits<std::int64_t>::min();

  void add(Interval interval) {
    if (interval.endNs <= reachNs) return;
    lengthNs += interval.endNs - std::max(interval.startNs, reachNs);
    reachNs = interval.endNs;
  }
};

DeviceTotalRow totalOf(const RankTrace& rank) {
  Cover busy, compute, communication, either;
  std::int64_t lostNs = 0;
  for (const TraceWork& work : rank.work) {
    if (&work != &rank.work.front() && work.startNs > busy.reachNs)
      lostNs += rank.lost.lengthIn({busy.reachNs, work.startNs});
    busy.add(work);
    if (work.role == WorkRole::Copy) continue;
    either.add(work);
    (work.role == WorkRole::Compute ? compute : communication).add(work);
  }
  return {rank.rank,
          rank.work.front().startNs,
          busy.reachNs,
          busy.lengthNs,
          compute.lengthNs,
          communication.lengthNs,
          compute.lengthNs + communication.lengthNs - either.lengthNs,
          lostNs};
}

}  // namespace

void writeDeviceTotals(RunWriter& writer, const Trace& trace) {
  constexpr std::array kRoles{"compute", "communication", "copy"};
  for (const RankTrace& rank : trace.ranks) {
    if (rank.work.empty()) continue;
    writer.addDeviceTotal(totalOf(rank));
    std::map<std::pair<NameId, WorkRole>, KernelRow> kernels;
    for (const TraceWork& work : rank.work) {
      const std::int64_t durNs = work.endNs - work.startNs;
      KernelRow& row = kernels[{work.name, work.role}];
      if (row.count++ == 0)
        row = {trace.text(work.name),
               rank.rank,
               kRoles.at(static_cast<std::size_t>(work.role)),
               1,
               0,
               durNs,
               durNs};
      row.totalNs += durNs;
      row.minNs = std::min(row.minNs, durNs);
      row.maxNs = std::max(row.maxNs, durNs);
    }
    for (const auto& [key, row] : kernels) writer.addKernel(row);
  }
}

}  // namespace weft

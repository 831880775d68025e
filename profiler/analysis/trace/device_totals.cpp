#include "profiler/analysis/trace/device_totals.h"

#include <array>

namespace weft {
namespace {

DeviceTotalRow totalOf(const RankTrace& rank) {
  TimeSet busy, compute, communication;
  DeviceTotalRow total{rank.rank, rank.work.front().startNs, rank.work.front().endNs};
  for (const Work& work : rank.work) {
    total.endNs = std::max(total.endNs, work.endNs);
    busy.add(work);
    if (work.role == WorkRole::Compute) compute.add(work);
    if (work.role == WorkRole::Communication) communication.add(work);
  }
  total.busyNs = busy.lengthNs();
  total.computeNs = compute.lengthNs();
  total.communicationNs = total.overlapNs = communication.lengthNs();
  for (const Interval& part : communication.parts())
    compute.forEachGap(part,
                       [&total](Interval exposed) { total.overlapNs -= exposed.endNs - exposed.startNs; });
  return total;
}

}  // namespace

void writeDeviceTotals(RunWriter& writer, const Trace& trace) {
  constexpr std::array kRoles{"compute", "communication", "copy"};
  for (const RankTrace& rank : trace.ranks) {
    if (rank.work.empty()) continue;
    writer.addDeviceTotal(totalOf(rank));
    std::map<std::pair<NameId, WorkRole>, KernelRow> kernels;
    for (const Work& work : rank.work) {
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

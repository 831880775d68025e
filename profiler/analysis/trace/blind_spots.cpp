#include "profiler/analysis/trace/blind_spots.h"

#include <fmt/format.h>

#include "profiler/analysis/units.h"

namespace weft {
namespace {

bool missed(const RankTrace& rank, const StepRow& step) {
  return !rank.stepMarks.empty() && !rank.stepMarks.contains(step.step) &&
         rank.lost.lengthIn({step.startNs, step.endNs}) <= step.durNs() / 2;
}

void warnOfSharedRanks(RunWriter& writer, const Trace& trace) {
  const auto hasSeveral = [](const RankTrace& rank) { return rank.kernelNsByDevice.size() > 1; };
  const auto first = std::ranges::find_if(trace.ranks, hasSeveral);
  if (first == trace.ranks.end()) return;
  std::vector<std::string> devices;
  for (const auto& [device, durNs] : first->kernelNsByDevice)
    devices.push_back(fmt::format("{} on GPU {}", durationText(static_cast<double>(durNs)), device));
  const auto others = std::ranges::count_if(trace.ranks, hasSeveral) - 1;
  writer.addWarning(fmt::format(
      "Rank {} ran kernels on several GPUs ({}){}. A rank's GPUs are analyzed as one, which is idle only "
      "when "
      "all of them are. The column tracks.device tells them apart.",
      first->rank, fmt::join(devices, ", "), others > 0 ? fmt::format(", as did {} more", others) : ""));
}

}  // namespace

void markUnrecordedSteps(RunWriter& writer, Trace& trace, const std::vector<StepRow>& steps) {
  for (RankTrace& rank : trace.ranks) {
    TimeSet unrecorded;
    for (const StepRow& step : steps)
      if (rank.work.empty() || missed(rank, step)) unrecorded.add({step.startNs, step.endNs});
    std::vector<Interval> all = rank.lost.parts();
    for (const Interval& part : unrecorded.parts()) {
      writer.addLoss(
          {rank.rank, part.startNs, part.endNs, 0,
           rank.work.empty() ? "its kernels were not recorded" : "it did not record the whole step"});
      all.push_back(part);
    }
    std::ranges::sort(all, {}, &Interval::startNs);
    rank.lost = {};
    for (const Interval& part : all) rank.lost.add(part);
  }
}

void warnOfBlindSpots(RunWriter& writer, const Trace& trace) {
  warnOfSharedRanks(writer, trace);
  if (!trace.onDevice && trace.has("cpu_op") && trace.has("cuda_runtime"))
    writer.addWarning(
        "The trace has CUDA calls but no kernels, so compute and idle time are those of the host's "
        "operators, "
        "not the GPU's.");
}

}  // namespace weft

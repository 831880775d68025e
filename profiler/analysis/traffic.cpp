#include "profiler/analysis/traffic.h"

#include <algorithm>
#include <span>

namespace weft {
namespace {

constexpr std::int64_t kRowsToRead = 200'000;

using Pair = std::pair<int, int>;

/// One kind's rows, summed over steps.
struct Sums {
  std::map<Pair, double> bytes;
  std::map<Pair, LinkUse> times;
};

LinkUse scaled(const LinkUse& use, double factor) {
  return {use.bytes * factor, use.exposedNs * factor, use.timedBytes * factor, use.timedNs * factor};
}

/// A collective is as slow as its slowest link, so its time goes to those that leave the node, if any does.
void spreadOver(std::span<TrafficCell> links, const LinkUse& time) {
  const bool leavesNode = std::ranges::any_of(links, &TrafficCell::acrossNodes);
  double bytes = 0;
  for (const TrafficCell& link : links) bytes += link.acrossNodes == leavesNode ? link.use.bytes : 0;
  for (TrafficCell& link : links)
    if (link.acrossNodes == leavesNode && bytes > 0) link.use += scaled(time, link.use.bytes / bytes);
}

TrafficMatrix matrixOf(const std::string& kind, const Sums& sums, double steps,
                       const std::vector<int>& nodes) {
  const auto nodeOf = [&nodes](int rank) { return rank < std::ssize(nodes) ? nodes[rank] : -1; };
  TrafficMatrix matrix{.kind = kind};
  for (const auto& [pair, bytes] : sums.bytes) {
    const bool across = !nodes.empty() && nodeOf(pair.first) != nodeOf(pair.second);
    matrix.cells.push_back({pair.first, pair.second, across, {.bytes = bytes / steps}});
    matrix.total.bytes += bytes / steps;
  }
  for (const auto& [pair, sum] : sums.times) {
    const LinkUse time = scaled(sum, 1 / steps);
    matrix.total += time;
    std::span<TrafficCell> links =
        std::ranges::equal_range(matrix.cells, pair.first, {}, &TrafficCell::srcRank);
    if (pair.second >= 0) links = std::ranges::equal_range(links, pair.second, {}, &TrafficCell::dstRank);
    spreadOver(links, time);
  }
  for (const TrafficCell& cell : matrix.cells)
    (cell.acrossNodes ? matrix.acrossNodes : matrix.insideNodes) += cell.use;
  return matrix;
}

}  // namespace

std::optional<double> LinkUse::bytesPerS() const {
  return timedNs > 0 ? std::optional(1e9 * timedBytes / timedNs) : std::nullopt;
}

LinkUse& LinkUse::operator+=(const LinkUse& other) {
  bytes += other.bytes;
  exposedNs += other.exposedNs;
  timedBytes += other.timedBytes;
  timedNs += other.timedNs;
  return *this;
}

RunTraffic trafficOf(const RunReader& run, StepRange range, const std::vector<int>& nodes) {
  RunTraffic traffic;
  std::map<std::string, Sums> kinds;
  const auto addStep = [&](std::int64_t step) {
    const std::vector<TransferRow> transfers = run.transferTotals({step, step});
    const std::vector<ExchangeRow> exchanges = run.exchanges(step);
    for (const TransferRow& row : transfers)
      if (std::min(row.srcRank, row.dstRank) >= 0)
        kinds[row.kind].bytes[{row.srcRank, row.dstRank}] += static_cast<double>(row.bytes);
    for (const ExchangeRow& row : exchanges)
      kinds[row.kind].times[{row.srcRank, row.dstRank}] +=
          {0, static_cast<double>(row.exposedNs), static_cast<double>(row.timedBytes),
           static_cast<double>(row.timedNs)};
    return std::ssize(transfers) + std::ssize(exchanges);
  };
  run.snapshot([&] {
    const std::optional<StepRange> finished = run.finishedSteps(range);
    if (!finished) return;
    traffic.steps = sampleSteps(run, range, stepsWithin(kRowsToRead, addStep(finished->last)));
    for (const std::int64_t step : traffic.steps.steps)
      if (step != finished->last) addStep(step);
  });
  for (const auto& [kind, sums] : kinds)
    traffic.kinds.push_back(matrixOf(kind, sums, static_cast<double>(traffic.steps.steps.size()), nodes));
  std::ranges::stable_sort(traffic.kinds, {},
                           [](const TrafficMatrix& matrix) { return -matrix.total.bytes; });
  return traffic;
}

}  // namespace weft

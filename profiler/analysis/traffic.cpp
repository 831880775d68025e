#include "profiler/analysis/traffic.h"

#include <algorithm>

namespace weft {
namespace {

using PairBytes = std::map<std::pair<int, int>, std::int64_t>;

TrafficMatrix matrixOf(const std::string& kind, const PairBytes& pairs) {
  TrafficMatrix matrix{.kind = kind};
  for (const auto& [pair, bytes] : pairs) {
    matrix.cells.push_back({pair.first, pair.second, bytes});
    matrix.totalBytes += bytes;
    matrix.largestBytes = std::max(matrix.largestBytes, bytes);
  }
  return matrix;
}

}  // namespace

Traffic trafficOf(const RunReader& run, StepRange range) {
  Traffic traffic;
  std::map<std::string, PairBytes> kinds;
  PairBytes all;
  run.snapshot([&] {
    traffic.ranks = run.info().ranks;
    traffic.steps = std::ssize(run.steps(range));
    for (const TransferRow& row : run.transferTotals(range)) {
      if (std::min(row.srcRank, row.dstRank) < 0 || std::max(row.srcRank, row.dstRank) >= traffic.ranks)
        continue;
      kinds[row.kind][{row.srcRank, row.dstRank}] += row.bytes;
      all[{row.srcRank, row.dstRank}] += row.bytes;
    }
  });
  for (const auto& [kind, pairs] : kinds) traffic.kinds.push_back(matrixOf(kind, pairs));
  traffic.all = matrixOf("all", all);
  return traffic;
}

}  // namespace weft

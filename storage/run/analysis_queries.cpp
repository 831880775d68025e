#include <cmath>

#include "storage/run/reader_state.h"

namespace weft {
namespace {

CriticalRow toCritical(Rows& row) {
  return {row.integer(), row.smallInteger(), row.integer(), row.integer(), row.text()};
}

}  // namespace

std::vector<DeviceTotalRow> RunReader::deviceTotals() const {
  const auto make = [](Rows& row) {
    return DeviceTotalRow{row.smallInteger(), row.integer(), row.integer(), row.integer(),
                          row.integer(),      row.integer(), row.integer(), row.integer()};
  };
  return state_->collect(
      make,
      "SELECT rank, start_ns, end_ns, busy_ns, compute_ns, communication_ns, overlap_ns, lost_ns "
      "FROM device_total ORDER BY rank");
}

std::vector<KernelRow> RunReader::kernelTotals(std::int64_t limit) const {
  const auto make = [](Rows& row) {
    return KernelRow{row.text(), -1, row.text(), row.integer(), row.integer(), row.integer(), row.integer()};
  };
  return state_->collect(
      make,
      "SELECT name, role, sum(count), sum(total_ns), min(min_ns), max(max_ns) FROM kernels "
      "GROUP BY name, role ORDER BY 4 DESC, name LIMIT ?",
      limit);
}

std::vector<CollectiveTotal> RunReader::collectiveTotals(StepRange range) const {
  const auto make = [](Rows& row) {
    CollectiveTotal total{row.text(), row.integer(), row.integer(), row.integer(0), row.integer()};
    if (const double rate = row.real(); std::isfinite(rate)) total.busBytesPerS = rate;
    return total;
  };
  return state_->collect(
      make,
      "SELECT (SELECT text FROM string WHERE id = operation), count(*), count(wait_ns), sum(wait_ns), "
      "sum(transfer_ns), 1e9 * total(bus_bytes) / sum(transfer_ns) FILTER (WHERE bus_bytes NOTNULL) "
      "FROM collective WHERE step BETWEEN ? AND ? GROUP BY operation ORDER BY total(wait_ns) + "
      "total(transfer_ns) DESC",
      range.first, range.last);
}

std::vector<CriticalRow> RunReader::criticalPath(StepRange range) const {
  return state_->collect(toCritical,
                         "SELECT step, rank, start_ns, dur_ns, activity FROM critical_path "
                         "WHERE step BETWEEN ? AND ? ORDER BY step, start_ns",
                         range.first, range.last);
}

std::vector<CriticalRow> RunReader::criticalTotals(StepRange range) const {
  return state_->collect(toCritical,
                         "SELECT -1, rank, 0, sum(dur_ns), activity FROM critical_path "
                         "WHERE step BETWEEN ? AND ? GROUP BY rank, activity",
                         range.first, range.last);
}

}  // namespace weft

#include <algorithm>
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

std::map<std::int64_t, double> RunReader::counterPeaks(std::string_view name, StepRange range) const {
  const State::Reading reading(*state_);
  std::map<std::int64_t, double> peaks;
  for (Rows rows = reading->select("SELECT step, value FROM counters WHERE name = ? AND step BETWEEN ? AND ?",
                                   name, range.first, range.last);
       rows.next();) {
    const std::int64_t step = rows.integer();
    const double value = rows.real();
    double& peak = peaks.try_emplace(step, value).first->second;
    if (std::isnan(value) || value > peak) peak = value;
  }
  return peaks;
}

RunReader::TimeMargins RunReader::timeMargins(StepRange range) const {
  const State::Reading reading(*state_);
  using Sums = std::map<std::tuple<int, bool, std::int64_t>, std::uint64_t>;
  Sums ofRanks, ofPeers;
  for (Rows rows =
           reading->select("SELECT rank, idle, name, peer, dur_ns FROM step_time WHERE step BETWEEN ? AND ?",
                           range.first, range.last);
       rows.next();) {
    const int rank = rows.smallInteger();
    const bool idle = rows.integer() != 0;
    const std::int64_t name = rows.integer();
    const int peer = rows.smallInteger();
    const auto durNs = static_cast<std::uint64_t>(rows.integer());
    ofRanks[{rank, idle, name}] += durNs;
    if (peer >= 0) ofPeers[{peer, idle, name}] += durNs;
  }
  const auto rowsOf = [&reading](const Sums& sums, int TimeRow::* whose) {
    std::vector<TimeRow> rows;
    for (const auto& [key, durNs] : sums) {
      const auto& [rank, idle, name] = key;
      Rows text = reading->select("SELECT text FROM string WHERE id = ?", name);
      rows.push_back({-1, -1, idle, text.next() ? text.text() : "", -1, static_cast<std::int64_t>(durNs)});
      rows.back().*whose = rank;
    }
    return rows;
  };
  return {rowsOf(ofRanks, &TimeRow::rank), rowsOf(ofPeers, &TimeRow::peer)};
}

std::vector<CriticalRow> RunReader::criticalTotals(StepRange range) const {
  // GROUP BY would sort all the pieces first, which takes most of a summary's time.
  const State::Reading reading(*state_);
  std::map<std::pair<int, std::int64_t>, std::uint64_t> sums;
  for (Rows rows = reading->select("SELECT dur_ns, rank, activity FROM critical WHERE step BETWEEN ? AND ?",
                                   range.first, range.last);
       rows.next();) {
    const auto durNs = static_cast<std::uint64_t>(rows.integer());
    sums[{rows.smallInteger(), rows.integer()}] += durNs;
  }
  std::vector<CriticalRow> totals;
  for (const auto& [key, durNs] : sums)
    if (Rows name = reading->select("SELECT text FROM string WHERE id = ?", key.second); name.next())
      totals.push_back({-1, key.first, 0, static_cast<std::int64_t>(durNs), name.text()});
  std::ranges::sort(totals, {}, [](const CriticalRow& row) { return std::tie(row.rank, row.activity); });
  return totals;
}

}  // namespace weft

#include "storage/run/reader_state.h"

namespace weft {
namespace {

/// The first files of format 1 lack some.
bool hasTable(Database& database, std::string_view name) {
  return database.number("SELECT count(*) FROM sqlite_master WHERE name = ?", name) > 0;
}

}  // namespace

std::optional<StepRange> RunReader::finishedSteps(StepRange range) const {
  const State::Reading reading(*state_);
  Rows rows = reading->select(
      "SELECT (SELECT min(step) FROM step WHERE step BETWEEN ?1 AND ?2), "
      "(SELECT max(step) FROM step WHERE step BETWEEN ?1 AND ?2)",
      range.first, range.last);
  rows.next();
  const StepRange found{rows.integer(0), rows.integer()};
  return found.first <= found.last ? std::optional(found) : std::nullopt;
}

std::vector<RankStepRow> RunReader::stepTotals(StepRange range) const {
  const auto make = [](Rows& row) {
    return RankStepRow{.step = row.integer(),
                       .rank = -1,
                       .computeNs = row.integer(),
                       .idleNs = row.integer(),
                       .transferNs = row.integer()};
  };
  return state_->collect(make,
                         "SELECT step, sum(compute_ns), sum(idle_ns), sum(transfer_ns) FROM rank_step "
                         "WHERE step BETWEEN ? AND ? GROUP BY step",
                         range.first, range.last);
}

std::vector<ExchangeRow> RunReader::exchanges(std::int64_t step) const {
  const State::Reading reading(*state_);
  if (!hasTable(*reading, "exchange")) return {};
  const auto make = [step](Rows& row) {
    return ExchangeRow{step,          row.text(),    row.smallInteger(), row.smallInteger(),
                       row.integer(), row.integer(), row.integer()};
  };
  return state_->collect(make,
                         "SELECT (SELECT text FROM string WHERE id = kind), src_rank, dst_rank, exposed_ns, "
                         "timed_bytes, timed_ns FROM exchange WHERE step = ?",
                         step);
}

void RunReader::visitSamples(std::int64_t step, const std::function<void(const SampleRow&)>& visit) const {
  const State::Reading reading(*state_);
  if (!hasTable(*reading, "sample")) return;
  std::map<std::int64_t, std::string> texts;
  const auto textOf = [&](std::int64_t id) -> const std::string& {
    const auto [entry, isNew] = texts.try_emplace(id);
    if (isNew)
      if (Rows found = reading->select("SELECT text FROM string WHERE id = ?", id); found.next())
        entry->second = found.text();
    return entry->second;
  };
  Rows rows = reading->select(
      "SELECT sample, part, item, microbatch, rank, ranks, rank_before, length, cost, source, file, line "
      "FROM sample WHERE step = ?",
      step);
  while (rows.next())
    visit({step, rows.smallInteger(), textOf(rows.integer()), rows.smallInteger(), rows.smallInteger(),
           rows.smallInteger(), rows.smallInteger(), rows.smallInteger(), rows.integer(), rows.real(),
           textOf(rows.integer()), textOf(rows.integer()), rows.integer()});
}

std::vector<CounterRow> RunReader::stepCounters(std::string_view name, std::int64_t step, int rank) const {
  const auto make = [step](Rows& row) {
    return CounterRow{{}, row.smallInteger(), step, row.integer(), row.real()};
  };
  // Counters are ordered by rank and time. A rank reports a step's between the steps on either side of it.
  // Without the plus, SQLite scans the whole range of ranks for each rank.
  return state_->collect(
      make,
      "SELECT r.rank, c.time_ns, c.value FROM rank_step r CROSS JOIN counter c "
      "WHERE r.step = ?2 AND r.rank BETWEEN ?3 AND ?4 AND c.rank = +r.rank AND c.step = ?2 "
      "AND c.name = (SELECT id FROM string WHERE text = ?1) AND c.time_ns BETWEEN "
      "coalesce((SELECT start_ns FROM step WHERE step < ?2 ORDER BY step DESC LIMIT 1), -1 << 62) AND "
      "coalesce((SELECT end_ns FROM step WHERE step > ?2 ORDER BY step LIMIT 1), 1 << 62)",
      name, step, rank, rank < 0 ? std::numeric_limits<int>::max() : rank);
}

}  // namespace weft

#include "views/report/data_tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

namespace weft {
namespace {

struct SqlTable {
  std::string_view name, sql;
};

constexpr std::array<SqlTable, 9> kSqlTables{{
    {"rank_steps",
     "SELECT step, rank, {host} AS host, stage, compute_ns + idle_ns AS step_ns, compute_ns, idle_ns{causes} "
     "FROM rank_steps r LEFT JOIN step_time t USING (step, rank) LEFT JOIN string s ON s.id = t.name AND "
     "t.idle "
     "WHERE step {steps} AND rank {ranks} GROUP BY step, rank ORDER BY step, rank"},
    {"steps",
     "SELECT step, start_ns, dur_ns, loss, grad_norm, learning_rate, tokens, targets, skipped FROM steps "
     "WHERE step {steps} ORDER BY step"},
    {"ranks",
     "SELECT rank, {host} AS host, max(stage) AS stage, count(*) AS steps, sum(compute_ns) AS compute_ns, "
     "sum(idle_ns) AS idle_ns, sum(transfer_ns) AS exposed_comm_ns FROM rank_steps r "
     "WHERE step {steps} AND rank {ranks} GROUP BY rank ORDER BY rank"},
    {"loads",
     "SELECT rank, part, sum(samples) AS samples, sum(tokens) AS tokens, sum(cost) AS cost, "
     "sum(tokens_before) AS tokens_before, sum(cost_before) AS cost_before FROM loads "
     "WHERE step {steps} AND rank {ranks} GROUP BY rank, part ORDER BY rank, part"},
    {"transfers",
     "SELECT kind, src_rank, dst_rank, sum(bytes) AS bytes FROM transfers "
     "WHERE step {steps} AND (src_rank {ranks} OR dst_rank {ranks}) GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"},
    {"collectives",
     "SELECT step, rank, operation, communicator, sequence, start_ns, wait_ns, transfer_ns, last_rank, "
     "bus_bytes "
     "FROM collectives WHERE {timed} AND rank {ranks}"},
    {"kernels",
     "SELECT name, role, sum(count) AS count, sum(total_ns) AS total_ns, min(min_ns) AS min_ns, "
     "max(max_ns) AS max_ns FROM kernels WHERE rank {ranks} GROUP BY name, role ORDER BY 4 DESC"},
    {"spans",
     "SELECT rank, track, depth, name, category, start_ns, dur_ns, step, microbatch, peer, bytes FROM spans "
     "WHERE rank {ranks} AND {timed}"},
    {"idle", "SELECT step, rank, start_ns, dur_ns, cause, peer FROM idle WHERE rank {ranks} AND {timed}"},
}};

std::string sqlOf(const SqlTable& table, const ReportSource& source) {
  const std::vector<int>& ranks = source.options.ranks;
  std::string inRanks = "NOTNULL", inSteps = "NOTNULL", timed = "1", causes;
  if (!ranks.empty())
    inRanks = ranks.back() - ranks.front() < std::ssize(ranks)
                  ? fmt::format("BETWEEN {} AND {}", ranks.front(), ranks.back())
                  : fmt::format("IN ({})", fmt::join(ranks, ","));
  if (const std::optional<StepRange> steps = source.options.steps) {
    inSteps = fmt::format("BETWEEN {} AND {}", steps->first, steps->last);
    const auto onClock = [&](double at) { return source.outline->originNs + static_cast<std::int64_t>(at); };
    timed = fmt::format("coalesce(step {}, start_ns >= {} AND start_ns < {})", inSteps,
                        onClock(source.whole.low), onClock(source.whole.high));
  }
  for (int cause = 0; cause < kIdleCauseCount; ++cause)
    causes += fmt::format(", sum(iif(s.text = '{0}', t.dur_ns, 0)) AS idle_{0}_ns",
                          toString(static_cast<IdleCause>(cause)));
  return fmt::format(fmt::runtime(table.sql), fmt::arg("ranks", inRanks), fmt::arg("steps", inSteps),
                     fmt::arg("timed", timed), fmt::arg("causes", causes),
                     fmt::arg("host", "(SELECT max(host) FROM tracks WHERE rank = r.rank)"));
}

void streamFindings(const ReportSource& source, const TableSink& sink) {
  sink.columns({"kind", "title", "lost_ns", "lost_fraction", "step", "ranks", "evidence", "advice", "set"});
  for (const Finding& finding : source.summary.findings)
    sink.row({finding.kind, finding.title, finding.lostNs, finding.lostFraction, finding.step,
              fmt::format("{}", fmt::join(finding.ranks, " ")), finding.evidence, finding.advice,
              fmt::format("{}", fmt::join(finding.set, " "))});
}

void streamDifferences(const ReportSource& source, const TableSink& sink) {
  sink.columns({"group", "name", "unit", "before", "after", "noise", "verdict"});
  for (const Difference& row : source.differences)
    sink.row({row.group, row.name, row.unit, row.before, row.after,
              row.noise ? SqlValue(*row.noise) : SqlValue(), cellsOf(row).back()});
}

}  // namespace

std::vector<std::string> csvTableNames() {
  std::vector<std::string> names;
  for (const SqlTable& table : kSqlTables) names.emplace_back(table.name);
  names.insert(names.end(), {"findings", "differences"});
  return names;
}

void streamTable(const ReportSource& source, const std::string& name, const TableSink& sink) {
  if (name == "findings") return streamFindings(source, sink);
  if (name == "differences") return streamDifferences(source, sink);
  const SqlTable& table =
      kSqlTables.at(std::ranges::find(kSqlTables, name, &SqlTable::name) - kSqlTables.begin());
  bool begun = false;
  const SqlResult result =
      source.run.streamQuery(sqlOf(table, source), [&](const auto& columns, const auto& row) {
        if (!std::exchange(begun, true)) sink.columns(columns);
        sink.row(row);
        return true;
      });
  if (!begun) sink.columns(result.columns);
}

}  // namespace weft

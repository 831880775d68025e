#include "storage/run/run_reader.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <charconv>

#include "storage/run/reader_state.h"
#include "storage/run/run_repair.h"
#include "storage/run/schema.h"
#include "storage/run/writer_identity.h"

namespace weft {
namespace {

using Metadata = std::map<std::string, std::string>;

Metadata withPrefix(const Metadata& metadata, const std::string& prefix) {
  Metadata found;
  for (auto entry = metadata.lower_bound(prefix); entry != metadata.end() && entry->first.starts_with(prefix);
       ++entry)
    found.emplace(entry->first.substr(prefix.size()), entry->second);
  return found;
}

std::int64_t toInteger(const std::string& text) {
  std::int64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

template <class Enum>
Enum enumNamed(const Database& database, const std::string& word, Enum last) {
  for (int index = 0; index <= static_cast<int>(last); ++index)
    if (toString(static_cast<Enum>(index)) == word) return static_cast<Enum>(index);
  database.failAsDamaged(fmt::format("its metadata has '{}' for a state or an origin", word));
}

RankStepRow toRankStep(Rows& row) {
  return {row.integer(),  row.smallInteger(), row.smallInteger(), row.integer(0),
          row.integer(0), row.integer(),      row.integer(),      row.integer()};
}

LoadRow toLoad(Rows& row) {
  return {row.integer(), row.smallInteger(), row.smallInteger(), row.text(), row.integer(),
          row.integer(), row.real(),         row.integer(),      row.real()};
}

}  // namespace

RunReader::State::Reading::Reading(State& state) : state_(state) {
  if (state.readings == 0 && state.borrowed == nullptr) {
    if (!state.database) {
      std::unique_ptr<Database> opened = openRunFile(state.path);
      state.live = opened->number("SELECT journal_mode = 'wal' FROM pragma_journal_mode") != 0;
      state.database = std::move(opened);
    }
    state.database->setFilter(state.filter);
    state.database->run("BEGIN");
  }
  ++state.readings;
}

RunReader::State::Reading::~Reading() {
  if (--state_.readings > 0 || state_.borrowed != nullptr) return;
  sqlite3_exec(state_.database->handle(), "ROLLBACK", nullptr, nullptr, nullptr);
  if (state_.live) state_.database.reset();
}

RunReader::RunReader(const std::filesystem::path& path) : state_(std::make_unique<State>()) {
  state_->path = path;
  info();
}

RunReader::RunReader(const std::filesystem::path& path, std::function<std::string(std::string_view)> filter)
    : RunReader(path) {
  state_->filter = std::move(filter);
}

RunReader::RunReader(std::unique_ptr<State> state) : state_(std::move(state)) {}
RunReader::~RunReader() = default;
RunReader::RunReader(RunReader&&) noexcept = default;
RunReader& RunReader::operator=(RunReader&&) noexcept = default;

const std::filesystem::path& RunReader::path() const { return state_->path; }

void RunReader::snapshot(const std::function<void()>& reads) const {
  const State::Reading reading(*state_);
  reads();
}

Metadata RunReader::metadata() const {
  const State::Reading reading(*state_);
  Metadata metadata;
  for (Rows rows = reading->select("SELECT key, value FROM metadata"); rows.next();) {
    const std::string key(rows.bytes());
    metadata[key] = key == "writer" ? std::string(rows.bytes()) : rows.text();
  }
  if (reading->number("SELECT value = 'running' FROM meta WHERE key = 'state'") == 0) return metadata;
  // The view can only go by the time of the last commit.
  const bool alive = writerIsAlive(metadata["writer"]).value_or(metadata["state"] == "running");
  metadata["state"] = toString(alive ? RunState::Running : RunState::Failed);
  if (!alive) metadata["message"] = "The program that was recording this run ended without finishing it.";
  return metadata;
}

RunInfo RunReader::info() const {
  const State::Reading reading(*state_);
  Metadata all = metadata();
  RunInfo info;
  info.origin = enumNamed(*reading, all["origin"], RunOrigin::Predicted);
  info.state = enumNamed(*reading, all["state"], RunState::Failed);
  const std::int64_t ranks =
      std::max(toInteger(all["ranks"]), reading->number("SELECT max(rank) + 1 FROM track"));
  if (ranks > kMaxRanks) reading->failAsDamaged(fmt::format("it claims {} ranks", ranks));
  info.ranks = static_cast<int>(ranks);
  if (info.origin != RunOrigin::Measured || toInteger(all["ranks"]) == 0) {
    for (Rows rows = reading->select("SELECT DISTINCT rank FROM track WHERE rank >= 0 ORDER BY rank");
         rows.next();)
      info.rankIds.push_back(rows.smallInteger());
  } else {
    for (int rank = 0; rank < info.ranks; ++rank) info.rankIds.push_back(rank);
  }
  for (const auto& [index, value] : withPrefix(all, "warning.")) info.warnings.push_back(value);
  info.label = all["label"];
  info.parent = all["parent"];
  info.jobPath = all["job_path"];
  info.jobText = all["job_text"];
  for (const auto& [index, value] : withPrefix(all, "override.")) info.overrides.push_back(value);
  info.settings = withPrefix(all, "setting.");
  info.versions = withPrefix(all, "version.");
  info.message = all["message"];
  if (info.state == RunState::Failed && !all[kSpoolsKey].empty())
    info.message += " `weft recover` adds what its workers recorded since.";
  info.createdNs = toInteger(all["created_ns"]);
  info.startNs = toInteger(all["start_ns"]);
  info.endNs = toInteger(all["end_ns"]);
  info.spans = toInteger(all["spans"]);
  info.revision = toInteger(all["revision"]);
  info.lostRecords = reading->number("SELECT sum(coalesce(records, 1)) FROM lost_record");
  return info;
}

std::vector<FactRow> RunReader::facts() const {
  return state_->collect([](Rows& row) { return FactRow{row.smallInteger(), row.text(), row.text()}; },
                         "SELECT rank, key, value FROM fact ORDER BY rank, key");
}

std::vector<Communicator> RunReader::communicators() const {
  const State::Reading reading(*state_);
  std::vector<Communicator> all = state_->collect(
      [](Rows& row) { return Communicator{row.integer(), row.text(), row.smallInteger(), {}}; },
      "SELECT id, name, size FROM communicator ORDER BY id");
  for (Communicator& communicator : all) {
    Rows rows = reading->select(
        "SELECT position, rank FROM communicator_rank WHERE communicator = ? "
        "AND position BETWEEN 0 AND ? ORDER BY position",
        communicator.id, kMaxRanks);
    while (rows.next()) {
      communicator.ranks.resize(static_cast<std::size_t>(rows.integer()), -1);
      communicator.ranks.push_back(rows.smallInteger());
    }
  }
  return all;
}

std::vector<std::string> RunReader::names() const {
  return state_->collect([](Rows& row) { return row.text(); }, "SELECT text FROM string ORDER BY id");
}

std::vector<CheckpointRow> RunReader::checkpoints() const {
  return state_->collect([](Rows& row) { return CheckpointRow{row.integer(), row.integer(0), row.text()}; },
                         "SELECT next_step, time_ns, folder FROM checkpoint ORDER BY next_step");
}

std::vector<LossRow> RunReader::losses() const {
  const auto make = [](Rows& row) {
    LossRow loss{row.smallInteger(), row.integer(), row.integer(), row.integer(), row.text()};
    if (loss.records == -1) loss.records.reset();
    return loss;
  };
  return state_->collect(
      make, "SELECT rank, start_ns, end_ns, records, reason FROM lost_record ORDER BY rank, start_ns");
}

std::vector<LogRow> RunReader::logs(std::int64_t afterId, std::int64_t limit) const {
  return state_->collect(
      [](Rows& row) {
        return LogRow{row.integer(), row.integer(), row.smallInteger(), row.text(), row.text()};
      },
      "SELECT * FROM (SELECT id, time_ns, rank, level, message FROM log WHERE id > ? ORDER BY id DESC LIMIT "
      "?) "
      "ORDER BY id",
      afterId, limit);
}

std::vector<StepRow> RunReader::steps(StepRange range) const {
  const auto make = [](Rows& row) {
    return StepRow{row.integer(), row.integer(),  row.integer(),  row.real(),         row.real(),
                   row.real(),    row.integer(0), row.integer(0), row.integer(0) != 0};
  };
  return state_->collect(
      make,
      "SELECT step, start_ns, end_ns, loss, grad_norm, learning_rate, tokens, targets, skipped "
      "FROM step WHERE step BETWEEN ? AND ? ORDER BY step",
      range.first, range.last);
}

std::vector<RankStepRow> RunReader::rankSteps(StepRange range) const {
  return state_->collect(
      toRankStep,
      "SELECT step, rank, stage, first_work_ns, last_work_ns, compute_ns, idle_ns, transfer_ns "
      "FROM rank_step WHERE step BETWEEN ? AND ? ORDER BY step, rank",
      range.first, range.last);
}

std::vector<LoadRow> RunReader::loads(StepRange range) const {
  return state_->collect(
      toLoad,
      "SELECT step, rank, microbatch, part, samples, tokens, cost, tokens_before, cost_before "
      "FROM loads WHERE step BETWEEN ? AND ? ORDER BY step, rank, microbatch, part",
      range.first, range.last);
}

std::vector<LoadRow> RunReader::rankLoads(StepRange range) const {
  return state_->collect(toLoad,
                         "SELECT step, rank, -1, (SELECT text FROM string WHERE id = part), sum(samples), "
                         "sum(tokens), total(cost), sum(tokens_before), total(cost_before) FROM load "
                         "WHERE step BETWEEN ? AND ? GROUP BY step, rank, part ORDER BY step, rank, part",
                         range.first, range.last);
}

std::vector<IdleRow> RunReader::idle(StepRange range, int rank) const {
  const auto make = [](Rows& row) {
    return IdleRow{row.integer(), row.smallInteger(),          row.integer(),
                   row.integer(), idleCauseNamed(row.bytes()), row.smallInteger()};
  };
  return state_->collect(make,
                         "SELECT step, rank, start_ns, dur_ns, cause, peer FROM idle "
                         "WHERE rank BETWEEN ?3 AND ?4 AND step BETWEEN ?1 AND ?2 "
                         "AND start_ns >= (SELECT min(start_ns) FROM step WHERE step BETWEEN ?1 AND ?2) "
                         "AND start_ns < (SELECT max(end_ns) FROM step WHERE step BETWEEN ?1 AND ?2) "
                         "ORDER BY step, rank, start_ns",
                         range.first, range.last, rank, rank < 0 ? kMaxRanks : rank);
}

std::vector<std::string> RunReader::counterNames() const {
  return state_->collect(
      [](Rows& row) { return row.text(); },
      "SELECT text FROM string WHERE EXISTS (SELECT 1 FROM counter WHERE name = string.id) "
      "ORDER BY text");
}

std::vector<CounterRow> RunReader::counters(std::string_view name, StepRange range) const {
  return state_->collect(
      [](Rows& row) {
        return CounterRow{row.text(), row.smallInteger(), row.integer(), row.integer(), row.real()};
      },
      "SELECT name, rank, step, time_ns, value FROM counters WHERE name = ? AND coalesce(step, 0) BETWEEN ? "
      "AND ? "
      "ORDER BY step, rank, time_ns",
      name, range.first, range.last);
}

std::vector<RankStepRow> RunReader::rankTotals(StepRange range) const {
  return state_->collect(
      toRankStep,
      "SELECT -1, rank, min(stage), min(first_work_ns), max(last_work_ns), sum(compute_ns), "
      "sum(idle_ns), sum(transfer_ns) FROM rank_step WHERE step BETWEEN ? AND ? GROUP BY rank",
      range.first, range.last);
}

std::vector<TimeRow> RunReader::timeTotals(StepRange range) const {
  const auto make = [](Rows& row) {
    return TimeRow{-1, row.smallInteger(), row.integer() != 0, row.text(), row.smallInteger(), row.integer()};
  };
  return state_->collect(make,
                         "SELECT rank, idle, (SELECT text FROM string WHERE id = name), peer, sum(dur_ns) "
                         "FROM step_time WHERE step BETWEEN ? AND ? GROUP BY rank, idle, name, peer",
                         range.first, range.last);
}

std::vector<LoadRow> RunReader::loadTotals(StepRange range) const {
  return state_->collect(
      toLoad,
      "SELECT -1, rank, -1, (SELECT text FROM string WHERE id = part), sum(samples), sum(tokens), "
      "total(cost), sum(tokens_before), total(cost_before) FROM load "
      "WHERE step BETWEEN ? AND min(?, (SELECT max(step) FROM step)) GROUP BY rank, part",
      range.first, range.last);
}

std::vector<TransferRow> RunReader::transferTotals(StepRange range) const {
  return state_->collect(
      [](Rows& row) {
        return TransferRow{-1, row.text(), row.smallInteger(), row.smallInteger(), row.integer()};
      },
      "SELECT (SELECT text FROM string WHERE id = kind), src_rank, dst_rank, sum(bytes) FROM transfer "
      "WHERE step BETWEEN ? AND min(?, (SELECT max(step) FROM step)) GROUP BY kind, src_rank, dst_rank",
      range.first, range.last);
}

}  // namespace weft

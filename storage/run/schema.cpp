#include "storage/run/schema.h"

#include <fmt/core.h>
#include <sqlite3.h>
#include <unistd.h>

#include <stdexcept>

namespace weft {
namespace {

// Tables have singular names and may change with the format. The comments are kept in the file.
constexpr std::string_view kTables = R"sql(
CREATE TABLE meta(key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE string(id INTEGER PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE host(
  id INTEGER PRIMARY KEY, name TEXT NOT NULL,
  -- run time = raw + offset_ns + drift * (raw - reference_ns)
  offset_ns INTEGER NOT NULL DEFAULT 0, drift REAL NOT NULL DEFAULT 0, reference_ns INTEGER NOT NULL DEFAULT 0,
  uncertainty_ns INTEGER -- NULL if the clock was not aligned
);
CREATE TABLE track(
  id INTEGER PRIMARY KEY, rank INTEGER NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
  host INTEGER NOT NULL REFERENCES host, pid INTEGER, tid INTEGER, device INTEGER, stream INTEGER
);
CREATE INDEX track_by_rank ON track(rank);
CREATE TABLE lane( -- one row of a track; its events never overlap
  id INTEGER PRIMARY KEY, track INTEGER NOT NULL REFERENCES track, depth INTEGER NOT NULL, UNIQUE(track, depth)
);
CREATE TABLE event(
  lane INTEGER NOT NULL REFERENCES lane,
  start_ns INTEGER NOT NULL, -- on the host's clock
  id INTEGER NOT NULL, -- unique in the run
  dur_ns INTEGER NOT NULL, name INTEGER NOT NULL REFERENCES string, category INTEGER NOT NULL REFERENCES string,
  step INTEGER, microbatch INTEGER, peer INTEGER, part INTEGER, action INTEGER,
  traffic INTEGER REFERENCES string, communicator INTEGER, sequence INTEGER, bytes INTEGER,
  correlation INTEGER, -- shared, within a process, by a launch and its device work
  argument INTEGER REFERENCES argument,
  flags INTEGER NOT NULL, -- 1: never ended; 2: an instant; 4: a wait, or a range on a device
  PRIMARY KEY(lane, start_ns, id)
) WITHOUT ROWID;
CREATE TABLE argument(id INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE flow( -- an arrow between two events
  from_lane INTEGER NOT NULL, from_start_ns INTEGER NOT NULL, from_id INTEGER NOT NULL,
  to_lane INTEGER NOT NULL, to_start_ns INTEGER NOT NULL, to_id INTEGER NOT NULL,
  name INTEGER NOT NULL REFERENCES string,
  PRIMARY KEY(from_lane, from_start_ns, from_id, to_id)
) WITHOUT ROWID;
CREATE INDEX flow_by_target ON flow(to_lane, to_start_ns);
CREATE TABLE communicator(id INTEGER PRIMARY KEY, name TEXT NOT NULL, size INTEGER NOT NULL);
CREATE TABLE communicator_rank(
  communicator INTEGER NOT NULL, position INTEGER NOT NULL, rank INTEGER NOT NULL,
  PRIMARY KEY(communicator, position)
) WITHOUT ROWID;
CREATE TABLE zoom_series( -- derived from event: one lane, or the top lanes of one kind in a group of ranks
  id INTEGER PRIMARY KEY, lane INTEGER NOT NULL, kind TEXT NOT NULL,
  first_rank INTEGER NOT NULL, rank_count INTEGER NOT NULL,
  top_level INTEGER NOT NULL, sealed_ns INTEGER NOT NULL, UNIQUE(lane, kind, first_rank, rank_count)
);
CREATE TABLE zoom_tile( -- 256 cells of 4^level ns; stored only where events are dense
  series INTEGER NOT NULL REFERENCES zoom_series, level INTEGER NOT NULL, position INTEGER NOT NULL,
  cells BLOB NOT NULL, UNIQUE(series, level, position)
);
CREATE TABLE step(
  step INTEGER PRIMARY KEY, start_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL, loss REAL, grad_norm REAL,
  learning_rate REAL, tokens INTEGER, targets INTEGER, skipped INTEGER NOT NULL
);
CREATE TABLE rank_step(
  step INTEGER NOT NULL, rank INTEGER NOT NULL, stage INTEGER, first_work_ns INTEGER, last_work_ns INTEGER,
  compute_ns INTEGER NOT NULL, idle_ns INTEGER NOT NULL, transfer_ns INTEGER NOT NULL,
  PRIMARY KEY(step, rank)
) WITHOUT ROWID;
CREATE TABLE step_time(
  step INTEGER NOT NULL, rank INTEGER NOT NULL, idle INTEGER NOT NULL, name INTEGER NOT NULL REFERENCES string,
  peer INTEGER NOT NULL, dur_ns INTEGER NOT NULL, PRIMARY KEY(step, rank, idle, name, peer)
) WITHOUT ROWID;
CREATE TABLE device_total(
  rank INTEGER PRIMARY KEY, start_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL, busy_ns INTEGER NOT NULL,
  compute_ns INTEGER NOT NULL, communication_ns INTEGER NOT NULL, overlap_ns INTEGER NOT NULL,
  lost_ns INTEGER NOT NULL
);
CREATE TABLE kernel(
  name INTEGER NOT NULL REFERENCES string, rank INTEGER NOT NULL, role TEXT NOT NULL, count INTEGER NOT NULL,
  total_ns INTEGER NOT NULL, min_ns INTEGER NOT NULL, max_ns INTEGER NOT NULL
);
CREATE TABLE collective(
  step INTEGER, communicator INTEGER, sequence INTEGER, rank INTEGER NOT NULL,
  operation INTEGER NOT NULL REFERENCES string, start_ns INTEGER NOT NULL, wait_ns INTEGER,
  transfer_ns INTEGER, bus_bytes INTEGER, last_rank INTEGER
);
CREATE TABLE critical(
  step INTEGER NOT NULL, start_ns INTEGER NOT NULL, dur_ns INTEGER NOT NULL, rank INTEGER NOT NULL,
  activity INTEGER NOT NULL REFERENCES string, PRIMARY KEY(step, start_ns)
) WITHOUT ROWID;
CREATE TABLE load(
  step INTEGER NOT NULL, rank INTEGER NOT NULL, microbatch INTEGER NOT NULL,
  part INTEGER NOT NULL REFERENCES string, samples INTEGER NOT NULL, tokens INTEGER NOT NULL, cost REAL,
  tokens_before INTEGER NOT NULL, cost_before REAL, PRIMARY KEY(step, rank, microbatch, part)
) WITHOUT ROWID;
CREATE TABLE transfer(
  step INTEGER NOT NULL, kind INTEGER NOT NULL REFERENCES string, src_rank INTEGER NOT NULL,
  dst_rank INTEGER NOT NULL, bytes INTEGER NOT NULL, PRIMARY KEY(step, kind, src_rank, dst_rank)
) WITHOUT ROWID;
CREATE TABLE sample(
  step INTEGER NOT NULL, sample INTEGER NOT NULL, part INTEGER NOT NULL REFERENCES string, item INTEGER NOT NULL,
  microbatch INTEGER NOT NULL, rank INTEGER NOT NULL, ranks INTEGER NOT NULL, rank_before INTEGER NOT NULL,
  length INTEGER NOT NULL, cost REAL, source INTEGER NOT NULL REFERENCES string,
  file INTEGER NOT NULL REFERENCES string, line INTEGER, PRIMARY KEY(step, rank, sample, part, item)
) WITHOUT ROWID;
CREATE TABLE exchange( -- a rank is -1 where there is no single one
  step INTEGER NOT NULL, kind INTEGER NOT NULL REFERENCES string, src_rank INTEGER NOT NULL,
  dst_rank INTEGER NOT NULL, exposed_ns INTEGER NOT NULL, timed_bytes INTEGER NOT NULL, timed_ns INTEGER NOT NULL,
  PRIMARY KEY(step, kind, src_rank, dst_rank)
) WITHOUT ROWID;
CREATE TABLE counter(
  name INTEGER NOT NULL REFERENCES string, rank INTEGER NOT NULL, time_ns INTEGER NOT NULL, id INTEGER NOT NULL,
  step INTEGER, value REAL, PRIMARY KEY(name, rank, time_ns, id)
) WITHOUT ROWID;
CREATE TABLE log(id INTEGER PRIMARY KEY, time_ns INTEGER NOT NULL, rank INTEGER, level TEXT, message TEXT);
CREATE TABLE fact(rank INTEGER NOT NULL, key TEXT NOT NULL, value, PRIMARY KEY(rank, key)) WITHOUT ROWID;
CREATE TABLE checkpoint(next_step INTEGER NOT NULL, folder TEXT NOT NULL, time_ns INTEGER, UNIQUE(next_step, folder));
CREATE TABLE lost_record(
  rank INTEGER NOT NULL, start_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL, records INTEGER, reason TEXT NOT NULL
);
CREATE TABLE note(id INTEGER PRIMARY KEY, rank INTEGER, start_ns INTEGER, end_ns INTEGER, text TEXT NOT NULL);
)sql";

// Views have plural names, and only ever gain columns. CROSS JOIN fixes the order of the loops.
constexpr std::string_view kViews = R"sql(
CREATE VIEW steps AS
  SELECT step, start_ns, end_ns, loss, grad_norm, tokens, end_ns - start_ns AS dur_ns, learning_rate, targets,
    skipped
  FROM step;
CREATE VIEW spans AS
  SELECT t.rank AS rank, t.name AS track, (SELECT text FROM string WHERE id = e.name) AS name,
    (SELECT text FROM string WHERE id = e.category) AS category,
    e.start_ns + h.offset_ns + CAST(h.drift * (e.start_ns - h.reference_ns) AS INTEGER) AS start_ns,
    e.dur_ns AS dur_ns, e.step AS step, e.microbatch AS microbatch, l.depth AS depth, e.part AS part,
    e.action AS action, (SELECT text FROM string WHERE id = e.traffic) AS traffic, e.peer AS peer,
    e.communicator AS communicator, e.sequence AS sequence, e.bytes AS bytes, e.flags & 1 AS unfinished,
    e.id AS id, t.id AS track_id, e.flags >> 1 & 1 AS instant, e.correlation AS correlation,
    (SELECT json FROM argument WHERE id = e.argument) AS args
  FROM track t CROSS JOIN host h ON h.id = t.host CROSS JOIN lane l ON l.track = t.id
    CROSS JOIN event e ON e.lane = l.id
  WHERE t.kind <> 'idle';
CREATE VIEW idle AS
  SELECT e.step AS step, t.rank AS rank, e.start_ns AS start_ns, e.dur_ns AS dur_ns,
    (SELECT text FROM string WHERE id = e.name) AS cause, e.peer AS peer
  FROM track t CROSS JOIN lane l ON l.track = t.id CROSS JOIN event e ON e.lane = l.id
  WHERE t.kind = 'idle';
CREATE VIEW loads AS
  SELECT step, rank, microbatch, text AS part, samples, tokens, cost, tokens_before, cost_before
  FROM load JOIN string ON id = load.part;
CREATE VIEW transfers AS
  SELECT step, text AS kind, src_rank, dst_rank, bytes FROM transfer JOIN string ON id = transfer.kind;
CREATE VIEW samples AS
  SELECT step, sample, (SELECT text FROM string WHERE id = part) AS part, item, microbatch, rank, ranks, rank_before,
    length, cost, (SELECT text FROM string WHERE id = source) AS source,
    (SELECT nullif(text, '') FROM string WHERE id = file) AS file, line
  FROM sample;
CREATE VIEW exchanges AS
  SELECT step, text AS kind, nullif(src_rank, -1) AS src_rank, nullif(dst_rank, -1) AS dst_rank, exposed_ns,
    timed_bytes, timed_ns
  FROM exchange JOIN string ON id = exchange.kind;
CREATE VIEW rank_steps AS SELECT step, rank, stage, compute_ns, idle_ns, transfer_ns FROM rank_step;
CREATE VIEW step_times AS
  SELECT step, rank, idle, text AS name, nullif(peer, -1) AS peer, dur_ns
  FROM step_time JOIN string ON id = step_time.name;
CREATE VIEW device_totals AS
  SELECT rank, end_ns - start_ns AS span_ns, compute_ns, end_ns - start_ns - busy_ns - lost_ns AS idle_ns,
    busy_ns - compute_ns AS non_compute_ns, communication_ns, overlap_ns,
    communication_ns - overlap_ns AS exposed_ns, lost_ns
  FROM device_total;
CREATE VIEW kernels AS
  SELECT text AS name, rank, role, count, total_ns, total_ns / count AS mean_ns, min_ns, max_ns
  FROM kernel JOIN string ON id = kernel.name;
CREATE VIEW collectives AS
  SELECT step, communicator, sequence, rank, text AS operation, start_ns, wait_ns, transfer_ns, last_rank,
    bus_bytes, 1e9 * bus_bytes / transfer_ns AS bus_bytes_per_s
  FROM collective JOIN string ON id = collective.operation;
CREATE VIEW critical_path AS
  SELECT step, rank, start_ns, dur_ns, text AS activity FROM critical JOIN string ON id = critical.activity;
CREATE VIEW counters AS
  SELECT text AS name, rank, step, time_ns, value FROM string CROSS JOIN counter ON string.id = counter.name;
CREATE VIEW tracks AS
  SELECT track.id AS id, rank, kind, track.name AS name, host.name AS host, pid, tid, device, stream
  FROM track JOIN host ON host.id = track.host WHERE kind <> 'idle';
CREATE VIEW hosts AS
  SELECT name, offset_ns, drift, uncertainty_ns FROM host WHERE id IN (SELECT host FROM track WHERE kind <> 'idle');
CREATE VIEW flows AS
  SELECT (SELECT text FROM string WHERE id = name) AS name, from_id AS from_span, to_id AS to_span FROM flow;
CREATE VIEW communicators AS
  SELECT id, name, size, position, rank FROM communicator LEFT JOIN communicator_rank ON communicator = id;
CREATE VIEW logs AS SELECT id, time_ns, rank, level, message FROM log;
CREATE VIEW facts AS SELECT rank, key, value FROM fact;
CREATE VIEW checkpoints AS SELECT next_step, folder, time_ns FROM checkpoint;
CREATE VIEW lost_records AS SELECT rank, start_ns, end_ns, records, reason FROM lost_record;
CREATE VIEW metadata AS
  SELECT key, CASE WHEN key = 'state' AND value = 'running'
      AND strftime('%s', 'now') - (SELECT value FROM meta WHERE key = 'updated_ns') / 1000000000 > {}
    THEN 'failed' ELSE value END AS value
  FROM meta;
)sql";

void checkIsReadable(const std::filesystem::path& path) {
  std::error_code error;
  const auto status = std::filesystem::status(path, error);
  std::string cause;
  if (error)
    cause = error.message();
  else if (!std::filesystem::is_regular_file(status))
    cause = std::filesystem::is_directory(status)
                ? "it is a folder. `weft import` makes a run file of a folder of traces"
                : "it is not a regular file";
  else if (access(path.c_str(), R_OK) != 0)
    cause = std::generic_category().message(errno);
  else if (std::filesystem::file_size(path, error) == 0)
    cause = "it is empty";
  if (!cause.empty())
    throw std::invalid_argument(fmt::format("Cannot open run file '{}': {}.", path.string(), cause));
}

std::int64_t checkedVersion(Database& database, std::int64_t newest) {
  const std::string name = database.path().string();
  if (database.number("PRAGMA application_id") != kRunApplicationId)
    throw std::invalid_argument(
        fmt::format("'{}' is not a Weft run file: it is an SQLite database of another program. `weft import` "
                    "reads those of Nsight Systems.",
                    name));
  const std::int64_t version = database.number("PRAGMA user_version");
  if (version < 1) database.failAsDamaged("it has no format version");
  if (version > newest)
    throw std::invalid_argument(fmt::format(
        "Run file '{}' has format {}, and this Weft reads formats up to {}. Open it with a newer Weft.", name,
        version, newest));
  return version;
}

std::unique_ptr<Database> migratedCopy(const Database& original, std::span<const std::string_view> steps) {
  auto copy = std::make_unique<Database>(original.path(), Database::Mode::Scratch);
  sqlite3_backup* backup = sqlite3_backup_init(copy->handle(), "main", original.handle(), "main");
  if (backup == nullptr) copy->fail();
  const int status = sqlite3_backup_step(backup, -1);
  if (sqlite3_backup_finish(backup) != SQLITE_OK || status != SQLITE_DONE) copy->fail();
  for (const std::string_view step : steps) copy->execute(std::string(step));
  copy->execute("PRAGMA query_only = ON");
  return copy;
}

}  // namespace

void createRunSchema(const Database& database) {
  database.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {};", kRunApplicationId,
                               kRunFormatVersion));
  database.execute(std::string(kTables));
  database.execute(fmt::format(kViews, kSilentWriterSeconds));
}

std::unique_ptr<Database> openRunFile(const std::filesystem::path& path,
                                      std::span<const std::string_view> migrations) {
  checkIsReadable(path);
  const std::int64_t newest = std::ssize(migrations) + 1;
  std::error_code ignored;
  const std::filesystem::path target = std::filesystem::canonical(path, ignored);
  const bool hasLog = std::filesystem::exists(target.string() + "-wal", ignored);
  // An ordinary open leaves side files by a database in WAL mode, and fails where it cannot make them.
  const bool immutable = !hasLog && access(target.parent_path().c_str(), W_OK) != 0;
  if (!hasLog) {
    Database peek(path, Database::Mode::Immutable);
    checkedVersion(peek, newest);
  }
  auto database =
      std::make_unique<Database>(path, immutable ? Database::Mode::Immutable : Database::Mode::Read);
  const std::int64_t version = checkedVersion(*database, newest);
  if (version == newest) return database;
  return migratedCopy(*database, migrations.subspan(static_cast<std::size_t>(version - 1)));
}

}  // namespace weft

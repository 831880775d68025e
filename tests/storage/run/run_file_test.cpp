#include <sqlite3.h>

#include <QTest>
#include <cmath>
#include <random>
#include <thread>

#include "profiler/analysis/summary.h"
#include "storage/run/run_reader.h"
#include "storage/run/run_writer.h"
#include "storage/run/schema.h"
#include "tests/synthetic/scratch.h"
#include "tests/synthetic/synthetic_run.h"

using namespace weft;
namespace fs = std::filesystem;

namespace {

/// Another program's connection.
struct PlainSqlite {
  explicit PlainSqlite(const fs::path& path) { sqlite3_open(path.c_str(), &handle); }
  ~PlainSqlite() { sqlite3_close(handle); }
  bool run(const std::string& sql) const {
    return sqlite3_exec(handle, sql.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK;
  }
  sqlite3* handle = nullptr;
};

std::int64_t numberOf(const RunReader& run, std::string_view sql) {
  return std::get<std::int64_t>(run.query(sql).rows.at(0).at(0));
}

bool has(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

}  // namespace

class RunFileTest : public QObject {
  Q_OBJECT
private slots:
  void offersTheContractToPlainSqlite() {
    const Scratch folder;
    writeSyntheticRun(folder / "a.weft", {.steps = 3});
    QCOMPARE(folder.fileCount(), 1);
    QVERIFY(PlainSqlite(folder / "a.weft")
                .run("SELECT step, start_ns, end_ns, loss, grad_norm, tokens FROM steps;"
                     "SELECT rank, track, name, category, start_ns, dur_ns, step, microbatch FROM spans;"
                     "SELECT step, rank, start_ns, dur_ns, cause FROM idle;"
                     "SELECT step, rank, microbatch, part, samples, tokens, cost FROM loads;"
                     "SELECT step, kind, src_rank, dst_rank, bytes FROM transfers"));
    const RunReader run(folder / "a.weft");
    QCOMPARE(numberOf(run, "SELECT count(*) FROM spans WHERE name = 'forward' AND category = 'compute'"),
             3 * 2 * 8);
    QCOMPARE(numberOf(run, "SELECT count(*) FROM spans"), run.info().spans);
    QCOMPARE(numberOf(run, "SELECT count(*) FROM idle"), std::ssize(run.idle()));
    QCOMPARE(numberOf(run, "SELECT sum(bytes) FROM transfers WHERE kind = 'pipeline'"),
             3 * 2 * 8 * (4 << 20));
    QCOMPARE(run.counters("memory.peak_bytes", {1, 2}).size(), 4U);
    QCOMPARE(run.counterNames().size(), 4U);
  }

  void keepsWhatItWasGiven() {
    const Scratch folder;
    const std::string text = "it's \"é\"\r\n\xff; DROP TABLE event";
    const RunDescription given{RunOrigin::Predicted, 2,           text, "old.weft", "j.toml", text,
                               {"b=1", "a=2"},       {{"k", "v"}}};
    RunWriter writer(folder / "a.weft", given);
    writer.addHost("far", {.offsetNs = -5000, .referenceNs = 0, .drift = 1e-3});
    const TrackId track = writer.addTrack(1, TrackKind::Device, "stream 7", "far");
    writer.addSpan(
        {.track = track, .name = writer.intern(text), .startNs = 1'000'000, .durNs = 10, .bytes = 0});
    writer.addStep({.step = 4, .endNs = 1, .loss = std::nan(""), .skipped = true});
    writer.finish(RunState::Failed, text);

    const RunReader run(folder / "a.weft");
    const RunInfo info = run.info();
    QVERIFY(info.origin == RunOrigin::Predicted && info.state == RunState::Failed);
    QVERIFY(info.label == text && info.jobText == text && info.message == text && info.parent == "old.weft");
    QVERIFY(info.overrides == given.overrides && info.settings == given.settings &&
            info.versions.contains("weft"));
    QVERIFY(std::isnan(run.steps().at(0).loss) && run.steps().at(0).skipped);
    QCOMPARE(numberOf(run, "SELECT start_ns FROM spans"), 996'000);
    const SpanRow span = run.spanAt(track, 0, 996'009).value();
    QVERIFY(span.name == text && span.startNs == 996'000 && span.bytes == 0 && span.step == -1);
    QVERIFY(!run.spanAt(track, 0, 996'010) && !run.spanAt(track, 0, 995'999));
  }

  void neverOverwrites() {
    const Scratch folder;
    std::ofstream(folder / "a.weft") << "mine";
    QVERIFY(has(refusalOf([&] { RunWriter(folder / "a.weft", {}); }), "already exists"));
    QVERIFY(bytesOf(folder / "a.weft") == "mine");
    QVERIFY(has(refusalOf([&] { RunWriter(folder / "absent/a.weft", {}); }), "No such file"));
  }

  void isReadWhileLiveAndEndsAsOneFile() {
    const Scratch folder;
    std::jthread watcher;
    std::atomic<int> problems = 0;
    std::optional<RunReader> run;
    writeSyntheticRun(folder / "a.weft", {.steps = 30}, [&](std::int64_t step) {
      if (!run) run.emplace(folder / "a.weft");
      if (run->info().state != RunState::Running || std::ssize(run->steps()) != step + 1) ++problems;
      if (step > 0) return;
      watcher = std::jthread([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          if (!refusalOf([&] { summarize(RunReader(folder / "a.weft")); }).empty()) ++problems;
          std::this_thread::sleep_for(std::chrono::milliseconds(3));
        }
      });
    });
    watcher = {};
    QCOMPARE(problems.load(), 0);
    QVERIFY(run->info().state == RunState::Finished);
    QCOMPARE(folder.fileCount(), 1);
  }

  void opensWithEveryStepAfterItsWriterWasKilled() {
    const Scratch folder;
    QVERIFY(runUntilKilled([&] {
      writeSyntheticRun(folder / "a.weft", {}, [](std::int64_t step) {
        if (step == 4) raise(SIGKILL);
      });
    }));
    const std::string before = bytesOf(folder / "a.weft") + bytesOf(folder / "a.weft-wal");
    const Summary summary = summarize(RunReader(folder / "a.weft"));
    QCOMPARE(summary.steps, 5);
    QVERIFY(summary.info.state == RunState::Failed && has(summary.info.message, "without finishing"));
    QVERIFY(before == bytesOf(folder / "a.weft") + bytesOf(folder / "a.weft-wal"));

    // Seen from another machine, only the time of the last commit tells.
    QVERIFY(
        PlainSqlite(folder / "a.weft").run("UPDATE meta SET value = 'elsewhere 1 1' WHERE key = 'writer'"));
    QVERIFY(RunReader(folder / "a.weft").info().state == RunState::Running);
    QVERIFY(PlainSqlite(folder / "a.weft")
                .run("UPDATE meta SET value = value - 3600000000000 WHERE key = 'updated_ns'"));
    QVERIFY(RunReader(folder / "a.weft").info().state == RunState::Failed);
  }

  void keepsWholeStepsWhenTheDiskFills() {
    const Scratch folder;
    QVERIFY(runUntilKilled([&] {
      signal(SIGXFSZ, SIG_IGN);
      limitFileSize(1 << 20);
      try {
        writeSyntheticRun(folder / "a.weft", {.steps = 1000});
      } catch (const std::runtime_error& error) {
        if (has(error.what(), "Cannot write run file")) raise(SIGKILL);
      }
    }));
    const RunReader run(folder / "a.weft");
    QVERIFY(run.info().state == RunState::Failed && !run.steps().empty());
    QCOMPARE(numberOf(run, "SELECT sum(dur_ns) FROM step_times"),
             numberOf(run, "SELECT 2 * sum(dur_ns) FROM steps"));
  }

  void failsWhenAbandonedAndDropsTheUncommitted() {
    const Scratch folder;
    {
      RunWriter writer(folder / "a.weft", {});
      writer.addStep({.step = 0});
      writer.commit();
      writer.addStep({.step = 1});
    }
    const RunReader run(folder / "a.weft");
    QVERIFY(run.info().state == RunState::Failed);
    QCOMPARE(run.steps().size(), 1U);
    QCOMPARE(folder.fileCount(), 1);
  }

  void refusesBadFilesWithTheCauseAndLeavesThemAlone() {
    const Scratch folder;
    writeSyntheticRun(folder / "newer", {.steps = 2});
    fs::copy(folder / "newer", folder / "cut");
    fs::resize_file(folder / "cut", fs::file_size(folder / "cut") / 2);
    QVERIFY(PlainSqlite(folder / "newer").run("PRAGMA user_version = 99"));
    QVERIFY(PlainSqlite(folder / "foreign").run("PRAGMA journal_mode = WAL; CREATE TABLE steps(x)"));
    std::ofstream(folder / "text") << std::string(500, 't');
    std::ofstream(folder / "empty").flush();
    for (const auto& [name, cause] : std::map<std::string, std::string>{{"newer", "format 99"},
                                                                        {"cut", "damaged"},
                                                                        {"foreign", "another program"},
                                                                        {"text", "no SQLite database"},
                                                                        {"empty", "is empty"},
                                                                        {"absent", "No such file"},
                                                                        {".", "a folder"}}) {
      const fs::path path = folder / name;
      const std::string before = name == "." ? "" : bytesOf(path);
      const std::string message = refusalOf([&path] { RunReader{path}; });
      QVERIFY2(has(message, cause) && has(message, path.string()), message.c_str());
      QVERIFY(name == "." || bytesOf(path) == before);
    }
    QCOMPARE(folder.fileCount(), 5);
  }

  void opensAReadOnlyFileInAReadOnlyFolder() {
    const Scratch folder;
    writeSyntheticRun(folder / "a.weft", {.steps = 2});
    QVERIFY(PlainSqlite(folder / "a.weft").run("PRAGMA journal_mode = WAL"));
    fs::permissions(folder / "a.weft", fs::perms(0444));
    fs::permissions(folder.path(), fs::perms(0555));
    const bool opened = runUntilKilled([&] {
      constexpr uid_t kNobody = 65534;  // Permissions do not bind root.
      if (getuid() == 0 && setuid(kNobody) != 0) return;
      if (RunReader(folder / "a.weft").steps().size() == 2) raise(SIGKILL);
    });
    fs::permissions(folder.path(), fs::perms::owner_all);
    QVERIFY(opened);
  }

  void readsOrRefusesRandomDamage() {
    const Scratch folder;
    writeSyntheticRun(folder / "good", {.steps = 3, .kernelsPerAction = 40});
    std::mt19937 random(1);
    int refused = 0;
    for (int round = 0; round < (qEnvironmentVariableIsSet("WEFT_FULL_TESTS") ? 3000 : 100); ++round) {
      fs::copy(folder / "good", folder / "bad", fs::copy_options::overwrite_existing);
      for (int spot = 0; spot < 20; ++spot)
        overwriteBytes(folder / "bad", random() % fs::file_size(folder / "good"),
                       std::string(4, static_cast<char>(random())));
      refused += !refusalOf([&] {
                    const RunReader run(folder / "bad");
                    toText(summarize(run));
                    run.timeline({run.info().startNs, run.info().endNs, 100});
                  }).empty();
    }
    QVERIFY(refused > 0);
  }

  void migratesACopyOfAnOlderFile() {
    const Scratch folder;
    writeSyntheticRun(folder / "a.weft", {.steps = 2});
    const std::string before = bytesOf(folder / "a.weft");
    std::vector<std::string_view> migrations(kRunMigrations.begin(), kRunMigrations.end());
    migrations.emplace_back("ALTER TABLE step ADD COLUMN later DEFAULT 21");
    QCOMPARE(openRunFile(folder / "a.weft", migrations)->number("SELECT sum(later) FROM step"), 42);
    QVERIFY(bytesOf(folder / "a.weft") == before);
  }

  void opensAFileOfFormat1Whole() {
    const Scratch folder;
    QVERIFY(PlainSqlite(folder / "a.weft").run(bytesOf(WEFT_SOURCE_DIR "/tests/storage/run/format_1.sql")));
    const RunReader run(folder / "a.weft");
    const Summary summary = summarize(run);
    const RunInfo& info = summary.info;
    QVERIFY(info.state == RunState::Stopped && info.label == "format 1" && info.parent == "before.weft");
    QVERIFY(info.ranks == 2 && info.overrides.size() == 1 && info.settings.at("layout.pp") == "2");
    QVERIFY(summary.stepNs == 64598382 && summary.lastLoss == run.steps().at(1).loss &&
            info.lostRecords == 3);
    QCOMPARE(numberOf(run, "SELECT sum(dur_ns) FROM spans"), 406859166);
    QCOMPARE(numberOf(run, "SELECT sum(dur_ns) FROM idle"), 104792842);
    QCOMPARE(run.spans(0, info.startNs, info.endNs).size() + run.spans(1, info.startNs, info.endNs).size(),
             1268U);
    QVERIFY(run.idle().size() == 94 && run.loads().size() == 16 && run.transferTotals().size() == 2);
    QVERIFY(run.logs().size() == 2 && run.facts().size() == 2 && run.counters("tokens.text").size() == 4);
    QVERIFY(run.checkpoints().at(0).folder == "checkpoints/2" &&
            run.losses().at(0).reason == "the disk was full");
    std::int64_t drawn = 0;  // Most come from a stored tile.
    for (const TimelineRow& row : run.timeline({info.startNs, info.startNs + 100, 100}).rows)
      for (const TimelineSlice& slice : row.slices) drawn += row.trackName == "ticks" ? slice.count : 0;
    QCOMPARE(drawn, 1200);
  }

  void runsOnlySqlThatReads() {
    const Scratch folder;
    writeSyntheticRun(folder / "a.weft", {.steps = 3});
    const RunReader run(folder / "a.weft");
    const SqlResult result = run.query("-- note\nSELECT 1 AS a, 0.5, 'é', NULL, x'00ff' FROM steps; ", 2);
    QVERIFY(result.truncated && result.rows.size() == 2 && result.columns.at(0) == "a");
    QVERIFY(result.rows[0] ==
            (std::vector<SqlValue>{std::int64_t{1}, 0.5, std::string("é"), {}, SqlBlob{{"\0\xff", 2}}}));
    QVERIFY(!run.query("SELECT * FROM steps", 3).truncated);
    QCOMPARE(numberOf(run, "SELECT count(*) FROM json_each('[1, 2]')"), 2);
    QVERIFY(!run.query("PRAGMA table_info(spans)").rows.empty());
    QVERIFY(!run.query("SELECT name FROM pragma_table_info('spans')").rows.empty());
    for (const char* sql : {"DELETE FROM step", "DELETE FROM steps", "CREATE TEMP TABLE t(x)",
                            "ATTACH ':memory:' AS m", "VACUUM", "PRAGMA user_version = 2", "COMMIT"})
      QVERIFY2(has(refusalOf([&] { run.query(sql); }), "only read"), sql);
    QVERIFY(has(refusalOf([&] { run.query("SELECT 1; SELECT 2"); }), "one SQL statement"));
    QVERIFY(has(refusalOf([&] { run.query("SELECT * FROM stpes"); }), "steps, spans"));
    QVERIFY(has(refusalOf([&] { run.query(" "); }), "empty"));
  }

  void cancelsAnEndlessQuery() {
    const Scratch folder;
    writeSyntheticRun(folder / "a.weft", {.steps = 1});
    const RunReader run(folder / "a.weft");
    std::stop_source stop;
    const std::jthread canceller([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      stop.request_stop();
    });
    const char* endless =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";
    QVERIFY(run.query(endless, 10, stop.get_token()).cancelled);
    QCOMPARE(run.steps().size(), 1U);
  }
};

QTEST_APPLESS_MAIN(RunFileTest)
#include "run_file_test.moc"

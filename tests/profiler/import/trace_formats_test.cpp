#include <sqlite3.h>

#include <QTemporaryDir>
#include <QTest>
#include <deque>

#include "profiler/import/chrome_export.h"
#include "profiler/import/json/pickle.h"
#include "tests/profiler/import/importing.h"
#include "tests/support/programs.h"
#include "tests/synthetic/synthetic_run.h"

namespace weft {
namespace {

using namespace std::string_literals;

constexpr std::string_view kCollectives =
    "SELECT rank, traffic, sequence, bytes, unfinished FROM spans ORDER BY 1, 3";

std::string databaseOf(const std::string& sql) {
  const Scratch scratch;
  sqlite3* database = nullptr;
  sqlite3_open((scratch / "db").c_str(), &database);
  sqlite3_exec(database, ("BEGIN;" + sql + "; COMMIT").c_str(), nullptr, nullptr, nullptr);
  sqlite3_close(database);
  return bytesOf(scratch / "db");
}

std::string kinetoOfRank(int rank) {
  return replaced(sample("kineto.json"), "\"rank\": 0", fmt::format("\"rank\": {}", rank));
}

std::string pickleFault(const std::string& bytes) {
  try {
    Pickle pickle(bytes);
    pickle.json(pickle.root());
  } catch (const PickleFault& fault) {
    return fault.cause;
  }
  return {};
}

class TraceFormatsTest : public QObject {
  Q_OBJECT
private slots:
  void readsKineto() {
    Importing importing(sample("kineto.json"));
    const ImportedFile file = importing.run();
    QCOMPARE(file.format, "kineto");
    QCOMPARE(file.stored, 14);
    QCOMPARE(importing.rows("SELECT start_ns, dur_ns, depth, args FROM spans WHERE name = 'aten::mm'"),
             R"(1711964646001010001|20500|1|{"Input Dims":[[2,3],[]]})");
    QCOMPARE(importing.rows("SELECT name, kind FROM tracks ORDER BY id"),
             "thread 7 (python)|main; thread 8|thread; GPU 0 waits|thread; GPU 0 stream 7|device; GPU 0 "
             "stream 20|device");
    QCOMPARE(importing.rows("SELECT name, category, depth, correlation FROM spans WHERE track = 'GPU 0 "
                            "stream 7' ORDER BY start_ns"),
             "gemm|kernel|0|11; softmax|kernel|1|12; Memcpy DtoH|memcpy|0|14");
    QCOMPARE(importing.rows("SELECT traffic, bytes, sequence, c.name, c.rank FROM spans JOIN communicators c "
                            "ON c.id = communicator"),
             "all_gather|2048|4|default_pg|0; all_gather|2048|4|default_pg|1");
    QCOMPARE(
        importing.rows(
            "SELECT a.name, b.name FROM flows, spans a, spans b WHERE a.id = from_span AND b.id = to_span"),
        "aten::mm|MmBackward0");
    QCOMPARE(importing.warnings(), "1 of 2 ranks is missing: 1.");
    QVERIFY(bytesOf(importing.runFile()).find("hunter2") == std::string::npos);
  }

  void neverDropsGpuWorkSilently() {
    Importing importing(
        replaced(replaced(sample("kineto.json"), "\"kernel\"", "\"KERNEL\""), "\"kernel\"", "\"shader\""));
    importing.run();
    QCOMPARE(importing.rows("SELECT category, track FROM spans WHERE name = 'gemm'"),
             "kernel|GPU 0 stream 7");
    VERIFY_CONTAINS(importing.warnings(), "unknown category 'shader'");
  }

  void readsChrome() {
    Importing importing(sample("chrome.json"));
    const ImportedFile file = importing.run();
    QCOMPARE(file.format, "chrome");
    QCOMPARE(file.stored, 15);
    QCOMPARE(
        importing.rows(
            "SELECT track, depth, name, start_ns, dur_ns, instant, unfinished FROM spans ORDER BY 4"),
        "thread 2|0|request|10000|80000|0|0; async io|0|fetch a|12000|38000|0|0; "
        "async io|1|fetch b|14000|56000|0|0; thread 2|1|parse|20000|10500|0|0; thread 2|1|tick|40000|0|1|0; "
        "painter|0|paint|60000|10000|0|0; painter|0|hang|80000|10000|0|1");
    QCOMPARE(importing.rows("SELECT args FROM spans WHERE name = 'request'"),
             R"({"result":"ok","tries":2,"user":"Zoë"})");
    QCOMPARE(
        importing.rows(
            "SELECT a.name, b.name FROM flows, spans a, spans b WHERE a.id = from_span AND b.id = to_span"),
        "parse|paint");
    QCOMPARE(importing.rows("SELECT name, time_ns, value FROM counters ORDER BY 1"),
             "heap.free|15000|6; heap.used|15000|1.5");
  }

  void readsStragglerTimelines() {
    Importing importing(sample("straggler.json"));
    QCOMPARE(importing.run().repairs, 1);
    QCOMPARE(importing.rows("SELECT rank, track, category, dur_ns, step, microbatch, sequence, part FROM "
                            "spans ORDER BY start_ns"),
             "6|compute|compute|848671675|23|2|3|2; 6|pp-comm|communication|0|23||0|2");
    QCOMPARE(importing.rows("SELECT key, value FROM facts WHERE key IN ('stage', 'replica') ORDER BY 1"),
             "replica|1; stage|2");
  }

  void readsNsight() {
    Importing importing(databaseOf(sample("nsight.sql")));
    QCOMPARE(importing.run().stored, 9);
    QCOMPARE(
        importing.rows("SELECT rank, name, start_ns - 1700000000000000001, dur_ns, depth, args FROM spans "
                       "WHERE category <> 'cuda_runtime' ORDER BY 3"),
        R"(0|forward|100|50|0|; 0|mark|160|0|0|; 0|open|170|430|0|; 0|gemm|200|100|0|{"gridX":4}; )"
        R"(1|gemm|250|200|0|{"gridX":2}; 0|gemm|500|100|0|{"gridX":8})");
    QCOMPARE(
        importing.rows("SELECT l.track, k.track FROM spans k JOIN spans l USING(rank, correlation) WHERE "
                       "k.category = 'kernel' AND l.category = 'cuda_runtime' ORDER BY 2"),
        "thread 50 (python)|GPU 0 stream 7; thread 40|GPU 1 stream 7");
    QVERIFY(bytesOf(importing.runFile()).find("hunter2") == std::string::npos);
  }

  void readsWhatIsLeftOfAnNsightExport() {
    const std::string bytes =
        databaseOf(sample("nsight.sql") +
                   "WITH n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 9000) INSERT INTO "
                   "NVTX_EVENTS SELECT 1000 + i, 1001 + i, 59, 'more', NULL, 50 << 24 FROM n");
    Importing importing(bytes.substr(0, bytes.size() / 8192 * 4096));
    const ImportedFile file = importing.run();
    QVERIFY(file.truncated && file.stored > 2000 && file.stored < 9000);
  }

  void namesTheRankThatMissedACollective() {
    const std::string dump = sample("flight_0.json");
    Importing importing({{"dump_0", dump}, {"dump_1", dump.substr(0, dump.rfind(",\n  {")) + "]}"}});
    QCOMPARE(importing.run().format, "flight-recorder");
    QCOMPARE(importing.rows(kCollectives), "0|all_reduce|1|128|0; 0|broadcast|2|24|1; 1|all_reduce|1|128|0");
    QCOMPARE(importing.rows("SELECT dur_ns FROM spans WHERE rank = 1"), "250000");
    QCOMPARE(importing.warnings(), "Rank 1 never entered collective 2 of process group 0, which others did.");
  }

  void namesTheRankThatRecordedNothing() {
    const std::string dump = sample("flight_0.json");
    Importing importing({{"dump_0", dump}, {"dump_1", dump.substr(0, dump.find(",\n \"entries")) + "}"}});
    importing.run();
    QCOMPARE(importing.warnings(), "Rank 1 recorded no collective of process group 0, though others did.");

    // A ring that has wrapped may have dropped them.
    const std::string other = R"({"record_id": 9, "process_group": ["1", "tp"], "time_created_ns": 5})";
    Importing wrapped({{"dump_0", dump}, {"dump_1", R"({"pg_status": {}, "entries": [)" + other + "]}"}});
    wrapped.run();
    QCOMPARE(wrapped.warnings(), "");
  }

  void marksWhatNsightLost() {
    Importing importing(
        databaseOf(sample("nsight.sql") +
                   "CREATE TABLE DIAGNOSTIC_EVENT(severity, text); INSERT INTO DIAGNOSTIC_EVENT "
                   "VALUES(2, 'Not all CUDA events might have been collected.');"
                   "INSERT INTO NVTX_EVENTS VALUES(700, 900, 59, 'late', NULL, 50 << 24)"));
    importing.run();
    QCOMPARE(importing.rows("SELECT end_ns - start_ns FROM lost_records WHERE rank = 0"), "300");
  }

  void takesNamedRangesAsSteps() {
    for (const auto& [names, steps] :
         Importing::Files{{"'iter', 'iter'", "0; 1"}, {"'iter 12', 'iter_13'", "12; 13"}}) {
      Importing importing(
          databaseOf(sample("nsight.sql") + "WITH n(a, b) AS (SELECT " + names +
                     ") INSERT INTO NVTX_EVENTS SELECT 400, 700, 59, b, "
                     "NULL, 50 << 24 FROM n UNION ALL SELECT 90, 400, 59, a, NULL, 50 << 24 FROM n "
                     "UNION ALL SELECT 95, 99, 59, 'iterate', NULL, 50 << 24"));
      importing.run({.stepRange = "iter"});
      QCOMPARE(importing.rows("SELECT step FROM steps ORDER BY start_ns").toStdString(), steps);
    }
    Importing unmarked(sample("chrome.json")), marked(sample("kineto.json"));
    unmarked.run({.stepRange = "iter"});
    VERIFY_CONTAINS(unmarked.warnings(), "starts with 'iter'");
    VERIFY_CONTAINS(refusalOf([&] { marked.run({.stepRange = "aten"}); }), "already marks its steps");
  }

  void readsRealFlightRecorderDumps() {
    const QTemporaryDir folder;
    const std::filesystem::path root = folder.path().toStdString();
    const ProgramResult python =
        RunningProgram(WEFT_SOURCE_DIR "/tests/reference/python",
                       {WEFT_SOURCE_DIR "/tests/reference/write_flight_dumps.py", root})
            .wait();
    if (python.status == 77) QSKIP(qPrintable(python.out));
    QVERIFY2(python.status == 0, qPrintable(python.err));
    for (const std::string form : {"pickle", "json"}) {
      QCOMPARE(importTraces({root / form}, root / (form + ".weft")).total().stored, 4);
      QCOMPARE(rowsOf(root / (form + ".weft"), kCollectives),
               "0|all_reduce|1|128|0; 0|broadcast|2|24|0; 1|all_reduce|1|128|0; 1|broadcast|2|24|0");
    }
    QCOMPARE(rowsOf(root / "pickle.weft", "SELECT count(*) FROM spans WHERE args LIKE '%run_rank%'"), "4");

    const std::string whole = bytesOf(root / "pickle/trace_0");
    Importing cut(whole.substr(0, whole.find("gloo:broadcast")));
    QCOMPARE(cut.run().stored, 1);
    VERIFY_CONTAINS(cut.warnings(), "truncated");
  }

  void readsPicklesAsDataOnly() {
    const std::string data =
        "\x80\x02}(X\1\0\0\0aq\0](K\xFFJ\xFE\xFF\xFF\xFFG?\xF8\0\0\0\0\0\0N\x88h\0\x85"s
        "eK\1)u.";
    Pickle pickle(data);
    QCOMPARE(pickle.json(pickle.root()), R"({"a":[255,-2,1.5,null,true,["a"]],"1":[]})");

    Importing importing("\x80\x02}X\x09\0\0\0pg_statusccollections\nOrderedDict\n)Rs."s);
    VERIFY_CONTAINS(importing.refusal(), "never runs a pickle's code");
    VERIFY_CONTAINS(pickleFault("\x80\x02]q\0h\0a."s), "contains itself");
    std::string doubling = "\x80\x02]";
    for (int level = 0; level < 60; ++level) doubling += "q\0h\0\x86"s;
    VERIFY_CONTAINS(pickleFault(doubling + "."), "repeats its values");
  }

  void keepsRanksApart() {
    Importing importing(
        {{"a", kinetoOfRank(1)}, {"b", kinetoOfRank(0)}, {"notes.txt", "hello"}, {".DS_Store", "x"}});
    QCOMPARE(importing.run().stored, 28);
    QCOMPARE(importing.rows("SELECT a.rank, b.rank FROM flows, spans a, spans b WHERE a.id = from_span AND "
                            "b.id = to_span ORDER BY 1"),
             "0|0; 1|1");
    QCOMPARE(importing.rows("SELECT value FROM facts WHERE key = 'file' ORDER BY rank"), "b; a");
    VERIFY_CONTAINS(importing.warnings(), "Skipped 1 of the folder's files");
  }

  void refusesDuplicateRanks() {
    Importing importing({{"a", kinetoOfRank(1)}, {"b", kinetoOfRank(1)}});
    VERIFY_CONTAINS(importing.refusal(), "/b' are both rank 1");
    QVERIFY(importing.leftNothing());
    importing.run({.renumberRanks = true});
    QCOMPARE(importing.rows("SELECT DISTINCT rank FROM spans ORDER BY 1"), "0; 1");
  }

  void numbersFilesThatNameNoRank() {
    const std::string trace = sample("chrome.json");
    Importing importing({{"t10", trace}, {"t9", trace}, {"Rank-1.json", trace}, {"rank4.json", trace}});
    importing.run();
    QCOMPARE(importing.rows("SELECT rank, value FROM facts WHERE key = 'file' ORDER BY 1"),
             "0|t9; 1|Rank-1.json; 2|t10; 4|rank4.json");
    VERIFY_CONTAINS(importing.warnings(), "were given 0, 2");
    VERIFY_CONTAINS(importing.warnings(), "1 of 5 ranks is missing: 3.");
  }

  void marksWhatACutFileLostAndLendsItABaseTime() {
    const std::string whole = kinetoOfRank(1);
    Importing importing({{"a", kinetoOfRank(0)}, {"b", whole.substr(0, whole.find("softmax"))}});
    importing.run();
    QCOMPARE(importing.rows("SELECT rank, start_ns, end_ns FROM lost_records"),
             "1|1711964646001130000|1711964646001500000");
    VERIFY_CONTAINS(importing.warnings(), "has lost its base time");
  }

  void refusesWhatIsNoTrace() {
    for (const auto& [bytes, cause] : Importing::Files{{"", "it is empty"},
                                                       {"hello", "Weft reads PyTorch"},
                                                       {R"({"name": "weft", "version": 1})", "traceEvents"},
                                                       {R"({"traceEvents": []})", "no events"},
                                                       {"[1, 2, 3]", "no events"},
                                                       {"[layout]\npp = 2\n", "not a trace"},
                                                       {R"([{"ph": "X"}])", "no \"ts\""},
                                                       {"PK\3\4", "Unpack it"},
                                                       {"# step 3\n[]", "does not start as JSON"},
                                                       {"NVIDIA Tegra Profiler Report", "nsys export"},
                                                       {databaseOf("CREATE TABLE t(x)"), "none of Nsight"}}) {
      Importing importing(bytes);
      VERIFY_CONTAINS(importing.refusal(), cause);
      QVERIFY(importing.leftNothing());
    }
  }

  void cancelsInEveryPhase() {
    for (const ImportPhase phase : {ImportPhase::Reading, ImportPhase::Storing, ImportPhase::Analysing}) {
      Importing importing(sample("kineto.json"));
      const std::stop_source cancel;
      const ImportOptions options{.onProgress =
                                      [&](const ImportProgress& progress) {
                                        if (progress.phase == phase) cancel.request_stop();
                                      },
                                  .stop = cancel.get_token()};
      QVERIFY_THROWS_EXCEPTION(ImportCancelled, importing.run(options));
      QVERIFY(importing.leftNothing());
    }
  }

  void exportsWhatImportsAlike() {
    const Scratch scratch;
    std::vector<std::filesystem::path> runs{scratch / "measured.weft"};
    writeSyntheticRun(runs[0], {.dp = 2, .steps = 3, .kernelsPerAction = 2});
    std::deque<Importing> imports;
    for (const std::string& bytes : {sample("kineto.json"), sample("chrome.json"), sample("straggler.json"),
                                     sample("flight_0.json"), databaseOf(sample("nsight.sql"))}) {
      imports.emplace_back(bytes).run();
      runs.push_back(imports.back().runFile());
    }
    for (const std::filesystem::path& run : runs) {
      exportChromeTrace(run, scratch / "out.trace.json.gz");
      Importing again(bytesOf(scratch / "out.trace.json.gz"));
      const ImportedFile file = again.run();
      QCOMPARE(file.rejectedCount() + file.repairs, 0);
      for (const char* sql :
           {"SELECT rank, track, name, category, start_ns, dur_ns, microbatch, part, action, traffic, peer, "
            "sequence, "
            "bytes, instant, unfinished, correlation, args FROM spans WHERE category <> 'step' ORDER BY 1, "
            "5, 6, 3",
            "SELECT rank, kind, name, device, stream FROM tracks WHERE name <> 'steps' ORDER BY 1, 3",
            "SELECT a.name, b.name FROM flows, spans a, spans b WHERE a.id = from_span AND b.id = to_span",
            "SELECT name, rank, time_ns, value FROM counters ORDER BY 1, 2, 3"})
        QCOMPARE(again.rows(sql), rowsOf(run, sql));
    }
  }

  void worksFromTheCommandLine() {
    const Importing importing(sample("kineto.json"));
    const std::string run = importing.runFile(), trace = importing.folder() / "out.trace.json";
    const ProgramResult imported = runWeft({"import", importing.folder(), "-o", run});
    QCOMPARE(imported.status, 0);
    VERIFY_CONTAINS(imported.out, "14 events read: 14 stored, 0 rejected");
    VERIFY_CONTAINS(imported.err, "warning: 1 of 2 ranks is missing");
    VERIFY_CONTAINS(runWeft({"summary", run, "--json"}).out, "\"imported\"");

    const std::string before = bytesOf(run);
    QCOMPARE(runWeft({"import", importing.folder(), "-o", run}).status, 2);
    QCOMPARE(runWeft({"import", "/dev/null", "-o", run, "--overwrite"}).status, 2);
    QVERIFY(bytesOf(run) == before);
    QCOMPARE(
        runWeft({"import", importing.folder(), "-o", importing.folder() / "trace", "--overwrite"}).status, 2);
    QCOMPARE(runWeft({"import", importing.folder(), "-o", run, "--overwrite"}).status, 0);
    VERIFY_CONTAINS(runWeft({"import", run, "-o", run + "2"}).err, "is a Weft run file");
    QCOMPARE(runWeft({"import", trace, "-o", run + "2"}).status, 2);

    // Perfetto drops a span that partly overlaps another of its thread.
    QCOMPARE(runWeft({"report", run, "-o", trace}).status, 0);
    QCOMPARE(importing.rows(
                 fmt::format("SELECT count(DISTINCT value ->> 'tid') FROM json_each('{}', '$.traceEvents') "
                             "WHERE value ->> 'name' IN ('gemm', 'softmax')",
                             bytesOf(trace))),
             "2");
  }
};

}  // namespace
}  // namespace weft

QTEST_GUILESS_MAIN(weft::TraceFormatsTest)
#include "trace_formats_test.moc"

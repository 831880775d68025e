#include <QJsonArray>
#include <QJsonDocument>
#include <QTest>

#include "tests/profiler/inject/recorded_run.h"
#include "tests/support/scratch_root.h"
#include "tests/support/tiny_job.h"

using namespace weft;

/// The real library, loaded as CUDA, NVTX and NCCL load it, and fed records that were built by hand.
class DeviceCaptureTest : public QObject {
  Q_OBJECT
  ScratchRoot scratch_;
  const std::string program_ = testProgram("stand-in-gpu-program");
  const QByteArray libraryPath_ = qgetenv("LD_LIBRARY_PATH");

  RecordedRun::Words twoRanks(const std::string& what) const {
    return {"sh", "-c", R"(RANK=4 "$0" "$1" & RANK=6 "$0" "$1"; wait $!)", program_, what};
  }

  static QJsonObject summaryOf(const RecordedRun& run) {
    return QJsonDocument::fromJson(runWeft({"summary", run.file(), "--json"}).out.toUtf8()).object();
  }

private slots:
  void init() { qputenv("LD_LIBRARY_PATH", testProgram("stand-ins").c_str()); }
  void cleanup() {
    qputenv("LD_LIBRARY_PATH", libraryPath_);
    for (const char* name : {"STAND_IN_CUPTI", "WEFT_CUPTI", "WEFT_CAPTURE_STEPS"}) qunsetenv(name);
  }

  void decodesEveryKindOfRecord() {
    const RecordedRun run;
    qputenv("WEFT_CUPTI", REAL_CUPTI);  // The copy that the program has must win.
    const ProgramResult result = run.record({program_, "kinds"});
    QVERIFY2(result.status == 0 && !result.err.contains("warning"), qPrintable(result.err));
    QCOMPARE(run.rows("SELECT format('%s|%s|%d|%s', name, category, dur_ns, bytes) FROM spans "
                      "WHERE track = 'GPU 1 stream 7' AND step = 1 ORDER BY start_ns"),
             "void at::native::gemm<float>(float*)|kernel|5000|; from_autograd|kernel|5000|; "
             "Memcpy HtoD (Pinned -> Device)|memcpy|5000|5000000000; Memcpy PtoP (Device -> "
             "Device)|memcpy|5000|64; "
             "Memset (Device)|memset|5000|256; in_graph|kernel|5000|; in_graph|kernel|5000|");
    QCOMPARE(run.rows("SELECT DISTINCT json(args) FROM spans WHERE name LIKE '%gemm%'"),
             R"({"grid":[4,2,1],"block":[128,1,1],"registers per thread":40,"shared memory":1040,)"
             R"("range":"for\u0022ward"})");
    QCOMPARE(run.rows("SELECT DISTINCT args ->> 'range' FROM spans WHERE name = 'from_autograd'"),
             "backward");
    QCOMPARE(
        run.rows("SELECT call.name FROM spans work JOIN spans call USING (correlation) WHERE work.step = 2 "
                 "AND work.track LIKE 'GPU%' AND call.category = 'cuda_runtime' ORDER BY work.start_ns"),
        "cudaLaunchKernel; cudaLaunchKernel; cudaMemcpyAsync; cudaMemcpyAsync; cudaMemsetAsync; "
        "cudaGraphLaunch; cudaGraphLaunch");
    QCOMPARE(run.rows(R"(SELECT DISTINCT args ->> '$."graph node id"' FROM spans WHERE name = 'in_graph')"),
             "1; 2");
    QCOMPARE(run.rows("SELECT DISTINCT name || args FROM spans WHERE category = 'cuda_sync'"),
             R"(Stream Wait Event{"stream":20,"wait_on_stream":7})");
    QCOMPARE(run.rows("SELECT DISTINCT name FROM spans WHERE category = 'overhead'"),
             "Lazy Function Loading");
  }

  void aWindowSwitchesCuptiOnAndOff() {
    const RecordedRun run, byApi;
    run.record({program_, "kinds"}, {"--steps", "1"});
    QCOMPARE(run.rows("SELECT step || ':' || count(*) FROM spans WHERE track LIKE 'GPU%' GROUP BY step"),
             "1:7");
    byApi.record({program_, "profiler-api"}, {"--steps", "none"});
    QCOMPARE(byApi.rows("SELECT name FROM spans WHERE category = 'kernel'"), "between");
  }

  void recordsNvtxThroughItsRealHeaders() {
    const RecordedRun run;
    QCOMPARE(run.record({program_, "nvtx"}).status, 0);
    QCOMPARE(run.rows("SELECT name FROM spans WHERE NOT unfinished ORDER BY start_ns + dur_ns"),
             "wide é€😀; mark; registered; across threads");
    QVERIFY(run.rows("SELECT track FROM spans WHERE name = 'mark'").startsWith("trainer "));
  }

  void everyRecordIsStoredOrCounted() {
    const RecordedRun run;
    const ProgramResult result = run.record({program_, "flood"});
    VERIFY_CONTAINS(result.err, "records: CUPTI's buffers were full");
    QCOMPARE(run.rows("SELECT count(*) || ' ' || (SELECT sum(records) FROM lost_records) FROM spans"),
             "1000 199000");
  }

  void givesARunningKernelASecondAtExit_data() {
    QTest::addColumn<QString>("program");
    QTest::addColumn<QByteArray>("cupti");
    QTest::addColumn<QString>("kernels");
    QTest::newRow("it ends in time") << "ends-late" << QByteArray() << "before; running; after";
    QTest::newRow("it has no times") << "never-ends" << QByteArray() << "before; after";
    QTest::newRow("it hides the rest of its buffer") << "never-ends" << QByteArray("incomplete") << "before";
  }
  void givesARunningKernelASecondAtExit() {
    QFETCH(QString, program);
    QFETCH(QByteArray, cupti);
    const RecordedRun run;
    qputenv("STAND_IN_CUPTI", cupti);
    const ProgramResult result = run.record({program_, program.toStdString()});
    const bool lost = program == "never-ends";
    QCOMPARE(result.status, 0);
    QTEST(run.rows("SELECT name FROM spans WHERE category = 'kernel' ORDER BY start_ns"), "kernels");
    QCOMPARE(result.err.contains("lost 1 record: "), lost);
    // The loss is noticed a second after the step, and must still be laid to it.
    QCOMPARE(summaryOf(run).value("incomplete_steps").toArray(), lost ? QJsonArray{0} : QJsonArray());
  }

  void workThatWasNeverFlushedIsNotIdleTime() {
    const RecordedRun run;
    run.record({program_, "no-flush"});
    QCOMPARE(run.rows("SELECT DISTINCT cause FROM idle WHERE step = 2"), "unknown");
    QVERIFY(summaryOf(run).value("incomplete_steps").toArray().contains(2));
  }

  void aRangeNamedAfterTheDataLoaderExplainsIdleTime() {
    const RecordedRun run;
    run.record({program_, "loader"});
    QCOMPARE(summaryOf(run).value("findings")[0]["kind"], "data_loading");
  }

  void saysWhyThereAreNoKernelsAndRecordsTheRest_data() {
    QTest::addColumn<QByteArray>("how");
    QTest::addColumn<QByteArray>("message");
    QTest::newRow("taken") << QByteArray("taken") << QByteArray("another profiler");
    QTest::newRow("old") << QByteArray("old") << QByteArray("interface 26, and Weft reads only");
  }
  void saysWhyThereAreNoKernelsAndRecordsTheRest() {
    QFETCH(QByteArray, how);
    QFETCH(QByteArray, message);
    const RecordedRun run;
    qputenv("STAND_IN_CUPTI", how);
    const ProgramResult result = run.record({program_, "kinds"});
    QCOMPARE(result.status, 0);
    QCOMPARE(result.err.count(message), 1);
    VERIFY_CONTAINS(run.rows("SELECT message FROM logs"), message.data());
    QCOMPARE(run.rows("SELECT category || ':' || count(*) FROM spans GROUP BY category"), "nvtx:6; step:3");
  }

  void theRealCuptiWithoutADriver() {
    qputenv("LD_LIBRARY_PATH", libraryPath_);
    if (std::filesystem::exists("/proc/driver/nvidia")) QSKIP("This machine has a driver.");
    const RecordedRun run, absent;
    qputenv("WEFT_CUPTI", REAL_CUPTI);
    const ProgramResult result = run.record({testProgram("recorded-program"), "cuda"});
    QCOMPARE(result.status, 0);
    QVERIFY2(result.err.count("warning") == 1 && result.err.contains("no NVIDIA driver"),
             qPrintable(result.err));
    VERIFY_CONTAINS(result.err, "Recorded 25 spans");
    qputenv("WEFT_CUPTI", "/no/libcupti.so");
    VERIFY_CONTAINS(absent.record({testProgram("recorded-program"), "cuda"}).err,
                    "/no/libcupti.so cannot be loaded");
  }

  void ncclOperationsAreTiedToTheirKernels() {
    const RecordedRun run;
    // Rank 6 captures less, and must still number its messages as rank 4 does.
    const ProgramResult result = run.record(
        {"sh", "-c", R"(RANK=4 "$0" nccl & RANK=6 WEFT_CAPTURE_STEPS=2 "$0" nccl; wait $!)", program_});
    QVERIFY2(result.status == 0, qPrintable(result.err));
    const std::string columns =
        "SELECT format('%s %d %d %s %d', traffic, sequence, bytes, peer, dur_ns) FROM spans";
    QCOMPARE(run.rows(columns + " WHERE rank = 6 AND name = 'ncclDevKernel_Generic' ORDER BY start_ns"),
             "all_reduce 2 2000  5000; all_gather 2 1024  5000; send 2 400 4 5000");
    QCOMPARE(run.rows(columns + " WHERE rank = 4 AND track LIKE 'NCCL%' AND step = 2 ORDER BY traffic"),
             "all_gather 2 1024  5000; all_reduce 2 2000  5000; recv 2 400 6 3500; send 2 400 6 3500");
    QCOMPARE(run.rows("SELECT DISTINCT args FROM spans WHERE name = 'nccl AllGather'"),
             R"({"datatype":"ncclBfloat16","channels":2,"algorithm":"RING LL"})");
    QCOMPARE(run.rows("SELECT count(*) FROM spans WHERE name = 'compute' AND traffic IS NULL"), "4");
    QCOMPARE(run.rows("SELECT DISTINCT format('%s %d %d', c.name, position, c.rank) FROM communicators c "
                      "JOIN spans ON communicator = c.id ORDER BY position"),
             "world 0 6; world 1 4");
  }

  void theAnalysisMeetsEachOperationOnce_data() {
    QTest::addColumn<QByteArray>("cupti");
    QTest::newRow("with kernels") << QByteArray();
    QTest::newRow("without") << QByteArray("taken");
  }
  void theAnalysisMeetsEachOperationOnce() {
    QFETCH(QByteArray, cupti);
    const RecordedRun run;
    qputenv("STAND_IN_CUPTI", cupti);
    run.record(twoRanks("nccl"));
    QCOMPARE(run.rows("SELECT step FROM steps"), "0; 1; 2");
    QCOMPARE(run.rows("SELECT kind || ' ' || sum(bytes) FROM transfers WHERE src_rank = 4 AND dst_rank = 6 "
                      "GROUP BY kind"),
             "all_gather 1536; all_reduce 6000; send 1200");
  }

  void operationsOfAGraphAreCountedOnce() {
    const RecordedRun run;
    run.record(twoRanks("nccl-graphs"));
    QCOMPARE(run.rows("SELECT format('%s %d %d', operation, count(*), count(last_rank)) FROM collectives "
                      "GROUP BY operation"),
             "all_reduce 6 6; recv 6 6; send 6 6");
    QCOMPARE(run.rows("SELECT name || ' ' || sum(count) FROM kernels GROUP BY name"),
             "ncclDevKernel_Generic 12");
    QCOMPARE(
        run.rows(
            "SELECT count(*) FROM collectives JOIN spans USING (rank, start_ns) WHERE category = 'kernel' "
            "AND operation = 'all_reduce' AND wait_ns + transfer_ns = dur_ns"),
        "6");
  }

  void withoutCuptiComputeIsUnknownRatherThanIdle() {
    const RecordedRun run;
    qputenv("STAND_IN_CUPTI", "taken");
    run.record(twoRanks("nccl"));
    QCOMPARE(run.rows("SELECT DISTINCT cause FROM idle"), "unknown");
    const QJsonObject summary = summaryOf(run);
    QVERIFY(summary["idle_fraction"].isNull() && summary["straggler_slowdown"].isNull());
    QVERIFY(summary["findings"].toArray().isEmpty());
    for (const char* key : {"compute_ns", "idle_ns", "comm_overlap"})
      QVERIFY2(summary["per_rank"][1][key].isNull(), key);
    const QString text = runWeft({"summary", run.file()}).out;
    VERIFY_CONTAINS(text, "its kernels were not recorded");
    VERIFY_CONTAINS(text, "all_reduce");
  }

  void withoutCuptiNcclIsTimedByItsChannels() {
    const RecordedRun run;
    qputenv("STAND_IN_CUPTI", "taken");
    run.record(twoRanks("nccl"));
    QCOMPARE(run.rows("SELECT count(*) FROM spans WHERE category = 'communication' AND dur_ns = 3500"), "24");
    QCOMPARE(
        run.rows(
            "SELECT count(*) FROM spans op JOIN spans s USING (rank, step) WHERE s.category = 'step' "
            "AND op.category = 'communication' AND op.start_ns BETWEEN s.start_ns AND s.start_ns + s.dur_ns"),
        "24");
  }

  void aHungCollectiveIsLeftUnfinished() {
    const RecordedRun run;
    VERIFY_CONTAINS(run.record(twoRanks("nccl-hangs")).err, "last device work may be missing");
    QCOMPARE(run.rows("SELECT format('%d %s %d', rank, traffic, sequence) FROM spans "
                      "WHERE unfinished AND traffic IS NOT NULL ORDER BY rank"),
             "4 all_reduce 2; 6 all_reduce 2");
  }

  void aWorkersKernelsAreTiedToThePlan_data() {
    QTest::addColumn<QByteArray>("window");
    QTest::addColumn<QString>("steps");
    QTest::newRow("default") << QByteArray() << "2; 3; 4";
    QTest::newRow("chosen") << QByteArray("5:") << "5; 6";
  }
  void aWorkersKernelsAreTiedToThePlan() {
    QFETCH(QByteArray, window);
    QFETCH(QString, steps);
    const RecordedRun run;
    const TinyJob job;
    qputenv("WEFT_CAPTURE_STEPS", window);
    qputenv("WEFT_CAPTURE_LIBRARY", builtProgram("../lib/libweft_capture.so").c_str());
    const ProgramResult result =
        runWeft({"train", job.file(), "-o", run.file(), "--worker", program_, "--set", "layout.dp=2", "--set",
                 "train.steps=7", "--set", "train.device=auto"});
    QVERIFY2(result.status == 0, qPrintable(result.err));
    QCOMPARE(
        run.rows(
            "SELECT step FROM spans WHERE category = 'kernel' AND microbatch = 3 AND action = 5 "
            "AND args ->> 'action' = 'forward' GROUP BY step HAVING count(*) = 4 AND count(traffic) = 2"),
        steps);
    QCOMPARE(run.rows("SELECT count(*) FROM steps"), "7");
  }
};

QTEST_GUILESS_MAIN(DeviceCaptureTest)
#include "device_capture_test.moc"

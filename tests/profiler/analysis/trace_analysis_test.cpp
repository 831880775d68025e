#include "profiler/analysis/trace_analysis.h"

#include <fmt/format.h>

#include <QTest>
#include <cmath>

#include "profiler/analysis/comparison.h"
#include "profiler/analysis/curves.h"
#include "profiler/analysis/summary.h"
#include "tests/synthetic/scratch.h"

using namespace weft;

namespace {

constexpr std::int64_t kMs = 1'000'000;

/// Writes spans as an importer would, each rank on a host of its own. Times are in milliseconds.
class TraceMaker {
public:
  explicit TraceMaker(RunOrigin origin = RunOrigin::Imported)
      : writer(folder / "a.weft", {.origin = origin}, WriteMode::Bulk) {}

  void device(int rank, std::string_view name, std::int64_t start, std::int64_t end, NewSpan span = {},
              std::string_view category = "kernel") {
    add(rank, TrackKind::Device, name, category, start, end, span);
  }
  void host(int rank, std::string_view name, std::int64_t start, std::int64_t end, NewSpan span = {},
            std::string_view category = "cpu_op") {
    add(rank, TrackKind::Main, name, category, start, end, span);
  }

  /// Steps of 20 ms: compute, of which the late rank has 2 ms more, and an all-reduce of 8 ms.
  void addDataParallelSteps(const std::vector<int>& ranks, int lateRank, bool numbered) {
    for (std::int64_t step = 0; step < 5; ++step) {
      for (const int rank : ranks) {
        const std::int64_t start = 20 * step, arrival = start + (rank == lateRank ? 12 : 10);
        host(rank, fmt::format("ProfilerStep#{}", 10 + step), start, start + 20);
        device(rank, "gemm", start, arrival);
        device(rank, "ncclDevKernel_AllReduce_Sum", arrival, start + 20,
               numbered ? NewSpan{.communicator = 1, .sequence = step, .bytes = 6'000'000} : NewSpan{});
      }
    }
  }

  /// Rank 0 computes for 10 ms of every 20 and then sends to rank 1, which has been waiting all along. The
  /// sender's trace lacks the first message, and the receiver's the last.
  void addMessagesCutDifferently(bool marksSteps) {
    for (std::int64_t step = 0; step < 8; ++step) {
      const std::int64_t start = 20 * step;
      for (const int rank : {0, 1}) {
        if (marksSteps) host(rank, fmt::format("ProfilerStep#{}", step), start, start + 20);
        device(rank, "gemm", start + 12 * rank, start + 10 + 10 * rank);
        if (step == 7 * rank) continue;
        device(rank, "ncclKernel_SendRecv", start + 10 - 10 * rank, start + 12,
               {.traffic = writer.intern(rank == 0 ? "send" : "recv"),
                .peer = 1 - rank,
                .communicator = 1,
                .sequence = step});
      }
    }
  }

  RunReader analyzed(const TraceRules& rules = {}) {
    analyzeTrace(writer, rules);
    writer.finish(RunState::Finished);
    return RunReader(writer.path());
  }

  Scratch folder;
  RunWriter writer;
  bool oneHost = false;
  std::map<int, std::int64_t> clockAheadMs;

private:
  void add(int rank, TrackKind kind, std::string_view name, std::string_view category, std::int64_t start,
           std::int64_t end, NewSpan span) {
    if (span.track == TrackId{}) {
      TrackId& track = tracks_[{rank, kind}];
      if (track == TrackId{})
        track = writer.addTrack(rank, kind, "track", fmt::format("host{}", oneHost ? 0 : rank));
      span.track = track;
    }
    span.name = writer.intern(name);
    span.category = writer.intern(category);
    span.startNs = (start + clockAheadMs[rank]) * kMs;
    span.durNs = (end - start) * kMs;
    writer.addSpan(span);
  }

  std::map<std::pair<int, TrackKind>, TrackId> tracks_;
};

/// The rows of a query, as "a b; c d".
QString rowsOf(const RunReader& run, std::string_view sql) {
  QStringList rows;
  for (const std::vector<SqlValue>& row : run.query(sql).rows) {
    QStringList values;
    for (const SqlValue& value : row) {
      if (const auto* text = std::get_if<std::string>(&value)) values << QString::fromStdString(*text);
      if (const auto* number = std::get_if<std::int64_t>(&value)) values << QString::number(*number);
      if (const auto* number = std::get_if<double>(&value)) values << QString::number(*number);
      if (std::holds_alternative<std::monostate>(value)) values << "-";
    }
    rows << values.join(' ');
  }
  return rows.join("; ");
}

QString warningsOf(const Summary& summary) {
  return QString::fromStdString(fmt::format("{}", fmt::join(summary.info.warnings, "\n")));
}

constexpr std::string_view kIdle = "SELECT start_ns / 1e6, dur_ns / 1e6, cause FROM idle ORDER BY start_ns";

}  // namespace

class TraceAnalysisTest : public QObject {
  Q_OBJECT
private slots:
  void countsOverlappingWorkOnce() {
    TraceMaker trace;
    trace.device(3, "a", 0, 10);
    trace.device(3, "a", 5, 20);
    trace.device(3, "ncclKernel_AllReduce", 15, 35);
    trace.device(3, "Memcpy HtoD", 30, 40, {}, "memcpy");
    trace.device(3, "Stream Sync", 40, 90, {}, "cuda_sync");
    trace.device(3, "b", 50, 60);
    const RunReader run = trace.analyzed();
    QCOMPARE(rowsOf(run,
                    "SELECT rank, span_ns / 1e6, compute_ns / 1e6, idle_ns / 1e6, non_compute_ns / 1e6, "
                    "exposed_ns / 1e6 FROM device_totals"),
             "3 60 30 10 20 15");
    QCOMPARE(rowsOf(run, "SELECT count, total_ns / 1e6, min_ns / 1e6 FROM kernels WHERE name = 'a'"),
             "2 25 10");
    QCOMPARE(rowsOf(run, kIdle), "20 10 transfer; 40 10 unknown");
    const Summary summary = summarize(run);
    QVERIFY(summary.perRank.size() == 1 && summary.perRank[0].rank == 3 &&
            summary.perRank[0].commOverlap == 0.25);
    QVERIFY(!summary.stepNs && !summary.stragglerSlowdown && summary.info.warnings.size() == 1);
    QCOMPARE(*summary.idleFraction, 20.0 / 60);
  }

  void letsRulesSayWhatCommunicates() {
    TraceMaker trace;
    trace.device(0, "void deep_ep::dispatch", 0, 1);
    trace.device(0, "my_exchange", 1, 2);
    trace.device(0, "nccl_like_compute", 2, 3);
    TraceRules rules;
    rules.communication.insert(rules.communication.end(), {"my_*", "!nccl_like*"});
    QCOMPARE(rowsOf(trace.analyzed(rules), "SELECT role FROM kernels ORDER BY name"),
             "communication; compute; communication");
  }

  void explainsGapsByLaunchesAndTheLoader() {
    TraceMaker trace;
    trace.host(0, "ProfilerStep#7", 0, 50);
    trace.host(0, "enumerate(DataLoader)#_next", 0, 8);
    for (const std::int64_t time : {9, 29, 31})
      trace.host(0, "cudaLaunchKernel", time, time + 1, {.correlation = time});
    trace.device(0, "a", 10, 20, {.correlation = 9});
    trace.device(0, "b", 30, 40, {.correlation = 29});
    trace.device(0, "c", 45, 70, {.correlation = 31});
    const RunReader run = trace.analyzed();
    QCOMPARE(rowsOf(run, "SELECT step, start_ns, end_ns / 1e6, loss, tokens FROM steps"), "7 0 70 - -");
    QCOMPARE(rowsOf(run, kIdle), "0 8 data_loading; 8 2 host; 20 10 host; 40 5 unknown");
    QVERIFY(!summarize(run).perRank.at(0).commOverlap);
  }

  void removesClockOffsetsAndKeepsLateness_data() {
    QTest::addColumn<bool>("numbered");
    QTest::newRow("by sequence number") << true;
    QTest::newRow("by order") << false;
  }
  void removesClockOffsetsAndKeepsLateness() {
    QFETCH(bool, numbered);
    TraceMaker trace;
    trace.clockAheadMs = {{2, 3000}, {5, -7000}};
    trace.addDataParallelSteps({0, 2, 5}, 5, numbered);
    trace.writer.addCounter({"memory", 2, -1, 3001 * kMs, 1});
    if (numbered) trace.writer.addCommunicator({1, "world", 3, {0, 2, 5}});
    const RunReader run = trace.analyzed();
    QCOMPARE(rowsOf(run, "SELECT offset_ns / 1e6 FROM hosts ORDER BY name"), "0; -3000; 7000");
    QCOMPARE(
        rowsOf(run, "SELECT DISTINCT min(start_ns), time_ns / 1e6 FROM spans, counters GROUP BY spans.rank"),
        "0 1");
    QVERIFY(run.info().startNs == 0 && run.info().endNs == 100 * kMs);
    QCOMPARE(
        rowsOf(run,
               "SELECT rank, wait_ns / 1e6, transfer_ns / 1e6, last_rank FROM collectives WHERE step = 12"),
        "0 2 8 5; 2 2 8 5; 5 0 8 5");
    QCOMPARE(
        rowsOf(run,
               "SELECT cause, peer, dur_ns / 1e6 FROM idle WHERE step = 12 AND rank = 2 ORDER BY start_ns"),
        "slower_rank 5 2; transfer - 8");
    QCOMPARE(
        rowsOf(run, "SELECT rank, dur_ns / 1e6 FROM critical_path WHERE step = 12 AND activity = 'compute'"),
        "5 12");
    const Summary summary = summarize(run);
    QCOMPARE(*summary.stragglerSlowdown, 20 / (8 + 32.0 / 3));
    QVERIFY(summary.stragglers->cause == "rank" && summary.stragglers->rank == 5 &&
            summary.info.warnings.empty());
    QVERIFY(std::ranges::count(summary.findings, std::vector{5}, &Finding::ranks) == 1);
    if (!numbered) return;
    QCOMPARE(summary.collectives.at(0).busBytesPerS.value(), 1e9);
    QCOMPARE(rowsOf(run, "SELECT src_rank, dst_rank, bytes FROM transfers WHERE step = 12 ORDER BY 1"),
             "0 2 8000000; 2 5 8000000; 5 0 8000000");
  }

  void withholdsVerdictsWithNothingToAlignOn() {
    TraceMaker trace;
    trace.writer.setWorldSize(128);
    trace.clockAheadMs = {{1, 3000}};
    trace.addDataParallelSteps({0, 1}, 1, false);
    const RunReader run = trace.analyzed();
    const Summary summary = summarize(run);
    QVERIFY(summary.info.warnings.at(0).find("unaligned") != std::string::npos);
    QVERIFY(!summary.stragglerSlowdown && summary.stepNs == 20 * kMs);
    QCOMPARE(rowsOf(run, "SELECT DISTINCT cause, peer FROM idle"), "transfer -");
    QVERIFY(summary.criticalPath.empty());
    QCOMPARE(rowsOf(run, "SELECT uncertainty_ns FROM hosts WHERE name = 'host1'"), "-");
  }

  void doesNotMatchByOrderWhatCannotBelongTogether() {
    TraceMaker trace;
    for (std::int64_t index = 0; index < 6; ++index) {
      trace.device(0, "ncclKernel_AllReduce", 100 * index, 100 * index + 1);
      trace.device(1, "ncclKernel_AllReduce", 70 * index + 9, 70 * index + 10);
    }
    QCOMPARE(rowsOf(trace.analyzed(), "SELECT count(*), count(wait_ns) FROM collectives"), "12 0");
  }

  void matchesSendsWithReceives() {
    TraceMaker trace;
    trace.device(0, "gemm", 0, 10);
    trace.device(0, "ncclKernel_SendRecv", 10, 12,
                 {.traffic = trace.writer.intern("send"), .peer = 1, .bytes = 64});
    trace.device(1, "ncclKernel_SendRecv", 0, 12,
                 {.traffic = trace.writer.intern("recv"), .peer = 0, .bytes = 64});
    const RunReader run = trace.analyzed();
    QCOMPARE(rowsOf(run, "SELECT cause, peer, dur_ns / 1e6 FROM idle WHERE rank = 1 ORDER BY start_ns"),
             "slower_rank 0 10; transfer - 2");
    QCOMPARE(rowsOf(run, "SELECT kind, src_rank, dst_rank, bytes FROM transfers"), "send 0 1 64");
  }

  void pairsMessagesRightlyWhenEachSideLacksOne_data() {
    QTest::addColumn<bool>("recorded");
    QTest::newRow("recorded, by number") << true;
    QTest::newRow("imported, by order in each step") << false;
  }
  void pairsMessagesRightlyWhenEachSideLacksOne() {
    QFETCH(bool, recorded);
    TraceMaker trace(recorded ? RunOrigin::Measured : RunOrigin::Imported);
    trace.addMessagesCutDifferently(!recorded);
    const RunReader run = trace.analyzed();
    QCOMPARE(rowsOf(run, "SELECT DISTINCT offset_ns, uncertainty_ns FROM hosts"), "0 0");
    QCOMPARE(rowsOf(run, "SELECT rank, count(*), wait_ns / 1e6, last_rank FROM collectives GROUP BY 1, 3, 4"),
             "0 1 - -; 0 6 0 0; 1 1 - -; 1 6 10 0");
    QCOMPARE(summarize(run).matching.guessed, recorded ? 0 : 6.0 / 7);
  }

  void movesNoClockAndBlamesNobodyOnAGuess_data() {
    QTest::addColumn<bool>("oneHost");
    QTest::newRow("two hosts") << false;
    QTest::newRow("one host") << true;
  }
  void movesNoClockAndBlamesNobodyOnAGuess() {
    QFETCH(bool, oneHost);
    TraceMaker trace;
    trace.oneHost = oneHost;
    trace.addMessagesCutDifferently(false);
    const RunReader run = trace.analyzed();
    QCOMPARE(rowsOf(run, "SELECT DISTINCT offset_ns FROM hosts"), "0");
    QCOMPARE(rowsOf(run, "SELECT count(*), count(last_rank) FROM collectives"), "14 0");
    QCOMPARE(warningsOf(summarize(run)).contains("unaligned"), !oneHost);
  }

  void alignsUnmarkedTracesOnlyOnAnOrderThatNoShiftRivals_data() {
    QTest::addColumn<int>("stepsLater");
    QTest::addColumn<QString>("uncertainty");
    QTest::newRow("the same steps") << 0 << "0";
    QTest::newRow("one trace starts a step later") << 1 << "-";
  }
  void alignsUnmarkedTracesOnlyOnAnOrderThatNoShiftRivals() {
    QFETCH(int, stepsLater);
    TraceMaker trace;
    for (const int rank : {0, 1}) {
      const TrackId track =
          trace.writer.addTrack(rank, TrackKind::Device, "stream", fmt::format("host{}", rank));
      for (std::int64_t index = 0; index < 12; ++index) {
        const std::int64_t step = index + rank * stepsLater, jitterNs = step * step * step % 17 * 40'000;
        trace.writer.addSpan({.track = track,
                              .name = trace.writer.intern("ncclKernel_AllReduce"),
                              .category = trace.writer.intern("kernel"),
                              .startNs = (20 * step + 3000 * rank) * kMs + jitterNs,
                              .durNs = 5 * kMs});
      }
    }
    const RunReader run = trace.analyzed();
    QTEST(rowsOf(run, "SELECT uncertainty_ns FROM hosts WHERE name = 'host1'"), "uncertainty");
    QCOMPARE(rowsOf(run, "SELECT count(last_rank) FROM collectives"), stepsLater == 0 ? "24" : "0");
  }

  void doesNotTakeALateReceiverOfABroadcastForAClockOffset() {
    TraceMaker trace;
    for (std::int64_t index = 0; index < 5; ++index)
      for (const int rank : {0, 1})
        trace.device(rank, "ncclKernel_Broadcast", 20 * index + 5 * rank, 20 * index + 5 * rank + 1,
                     {.communicator = 1, .sequence = index});
    QCOMPARE(rowsOf(trace.analyzed(), "SELECT offset_ns, uncertainty_ns FROM hosts WHERE name = 'host1'"),
             "0 -");
  }

  void namesNoLastRankOfACollectiveThatARecordedRankLacks() {
    TraceMaker trace;
    trace.addDataParallelSteps({0, 1, 2}, 2, true);
    for (const int rank : {0, 1})
      trace.device(rank, "ncclDevKernel_AllReduce_Sum", 100 + rank, 110, {.communicator = 1, .sequence = 5});
    QCOMPARE(rowsOf(trace.analyzed(), "SELECT DISTINCT sequence = 5, last_rank FROM collectives"),
             "0 2; 1 -");
  }

  void saysThatTransferMayBeWaitingWhenMembersAreMissing_data() {
    QTest::addColumn<int>("size");
    QTest::addColumn<QString>("evidence");
    QTest::newRow("all there") << 2 << "every rank has already posted";
    QTest::newRow("two of eight") << 8 << "may be waiting for a slower rank";
  }
  void saysThatTransferMayBeWaitingWhenMembersAreMissing() {
    QFETCH(int, size);
    QFETCH(QString, evidence);
    TraceMaker trace;
    trace.writer.addCommunicator({1, "world", size, {0, 1}});
    trace.addDataParallelSteps({0, 1}, -1, true);
    const Summary summary = summarize(trace.analyzed());
    QVERIFY(summary.findings.at(0).kind == "transfer");
    QVERIFY(QString::fromStdString(summary.findings[0].evidence).contains(evidence));
    QCOMPARE(toText(summary).find("transfer includes waiting") != std::string::npos, size > 2);
  }

  void namesTheRankThatItsHostMakesLate_data() {
    QTest::addColumn<bool>("alwaysTheSame");
    QTest::newRow("always rank 1") << true;
    QTest::newRow("each in turn") << false;
  }
  void namesTheRankThatItsHostMakesLate() {
    QFETCH(bool, alwaysTheSame);
    TraceMaker trace;
    for (std::int64_t step = 0; step < 5; ++step) {
      for (const int rank : {0, 1}) {
        const std::int64_t start = 20 * step,
                           launch = start + (rank == (alwaysTheSame ? 1 : step % 2) ? 8 : 0);
        trace.host(rank, fmt::format("ProfilerStep#{}", step), start, start + 20);
        trace.host(rank, "cudaLaunchKernel", launch, launch, {.correlation = step});
        trace.device(rank, "gemm", launch, launch + 11, {.correlation = step});
        trace.device(rank, "ncclKernel_AllReduce", launch + 11, start + 20,
                     {.communicator = 1, .sequence = step});
      }
    }
    const std::vector<Finding> findings = summarize(trace.analyzed()).findings;
    const auto late = std::ranges::find(findings, "late_rank", &Finding::kind);
    QCOMPARE(late != findings.end(), alwaysTheSame);
    if (alwaysTheSame) QVERIFY(late->ranks == std::vector{1} && late->lostNs == 4 * kMs);
  }

  void leavesOutOnlyTheStepsThatLackRecords_data() {
    QTest::addColumn<bool>("lost");
    QTest::newRow("records were lost") << true;
    QTest::newRow("a rank did not capture the step") << false;
  }
  void leavesOutOnlyTheStepsThatLackRecords() {
    QFETCH(bool, lost);
    TraceMaker whole, trace;
    whole.addDataParallelSteps({0, 1}, 1, true);
    trace.clockAheadMs = {{1, 3000}};
    for (std::int64_t step = 0; step < 5; ++step) {
      for (const int rank : {0, 1}) {
        const std::int64_t start = 20 * step, arrival = start + 10 + 2 * rank;
        const bool missing = rank == 1 && step == 2;
        if (lost || !missing) trace.host(rank, fmt::format("ProfilerStep#{}", 10 + step), start, start + 20);
        if (missing) continue;
        trace.device(rank, "gemm", start, arrival);
        trace.device(rank, "ncclKernel_AllReduce", arrival, start + 20,
                     {.communicator = 1, .sequence = step});
      }
    }
    if (lost) trace.writer.addLoss({1, 3040 * kMs, 3060 * kMs, 2, "a buffer was full"});
    const RunReader run = trace.analyzed(), wholeRun = whole.analyzed();
    const Summary summary = summarize(run), expected = summarize(wholeRun);
    QCOMPARE(rowsOf(run, "SELECT rank, start_ns / 1e6, end_ns / 1e6 FROM lost_records"), "1 40 60");
    QCOMPARE(rowsOf(run, "SELECT cause, dur_ns / 1e6 FROM idle WHERE step = 12 AND rank = 1"), "unknown 20");
    QVERIFY(summary.incompleteSteps == std::vector<std::int64_t>{12} && summary.breakdown.steps == 3);
    QVERIFY(warningsOf(summary).startsWith("Step 12 lacks records (rank 1: "));
    QCOMPARE(summary.idleFraction.value(), expected.idleFraction.value());
    QCOMPARE(summary.stragglerSlowdown.value(), expected.stragglerSlowdown.value());
    QVERIFY(!summary.findings.empty() &&
            std::ranges::equal(summary.findings, expected.findings, {}, &Finding::lostNs, &Finding::lostNs));
    QVERIFY(std::ranges::count(summary.criticalPath, "unknown", &CriticalRow::activity) == 0);
    const std::vector<double> idle = curvesOf(run).idleFraction;
    QVERIFY(std::isnan(idle.at(2)));
    QCOMPARE(idle.at(3), *summary.idleFraction);
    const Comparison comparison = compareRuns(wholeRun, run);
    QCOMPARE(comparison.after.idleFraction, comparison.before.idleFraction);
    QCOMPARE(comparison.warnings.size(), 1U);
  }

  void blamesTheLoaderOnlyWhereWorkWaitsForIt_data() {
    QTest::addColumn<QString>("name");
    QTest::addColumn<int>("thread");
    QTest::addColumn<int>("end");
    QTest::addColumn<QString>("idle");
    const QString loading = "0 8 data_loading; 8 2 host";
    QTest::newRow("an NVTX range") << "train DataLoader next" << 1 << 8 << loading;
    QTest::newRow("Lightning's") << "[_TrainingEpochLoop].train_dataloader_next" << 1 << 8 << loading;
    QTest::newRow("a loader's own thread") << "DataLoader worker" << 2 << 8 << "0 10 host";
    QTest::newRow("around the whole loop") << "for batch in DataLoader" << 1 << 20 << "0 10 host";
  }
  void blamesTheLoaderOnlyWhereWorkWaitsForIt() {
    QFETCH(QString, name);
    QFETCH(int, thread);
    QFETCH(int, end);
    TraceMaker trace;
    const auto trackOf = [&](int tid) {
      return trace.writer.addTrack(0, TrackKind::Thread, "thread", "host0", {.pid = 7, .tid = tid});
    };
    trace.host(0, "ProfilerStep#0", 0, 20);
    trace.host(0, name.toStdString(), 0, end, {.track = trackOf(thread)}, "nvtx");
    trace.host(0, "cudaLaunchKernel", 9, 10, {.track = trackOf(1), .correlation = 1}, "cuda_runtime");
    trace.device(0, "gemm", 10, 20, {.correlation = 1});
    QTEST(rowsOf(trace.analyzed(), kIdle), "idle");
  }

  void warnsThatTheGpusOfOneRankAreAnalyzedAsOne() {
    TraceMaker trace;
    for (const int rank : {0, 1}) {
      trace.host(rank, "ProfilerStep#0", 0, 20);
      for (const int gpu : {0, 1}) {
        const TrackId track =
            trace.writer.addTrack(rank, TrackKind::Device, "stream", "host0", {.device = gpu});
        trace.device(rank, "work", 0, 10 + gpu, {.track = track},
                     rank == 0 && gpu == 1 ? "memcpy" : "kernel");
      }
    }
    QVERIFY(warningsOf(summarize(trace.analyzed()))
                .contains("Rank 1 ran kernels on several GPUs (10.0 ms on GPU 0, 11.0 ms on GPU 1). "));
  }

  void warnsThatOperatorsStandInForMissingKernels() {
    TraceMaker trace;
    trace.host(0, "aten::mm", 0, 10);
    trace.host(0, "cudaLaunchKernel", 1, 2, {.correlation = 1}, "cuda_runtime");
    QVERIFY(warningsOf(summarize(trace.analyzed())).contains("CUDA calls but no kernels"));
  }

  void listsAFlightRecordersCollectivesWithoutAVerdict_data() {
    QTest::addColumn<QString>("arguments");
    QTest::addColumn<QString>("rows");
    QTest::newRow("timed") << R"({"duration_ms":2})" << "0 1 - 2 2e+06; 0 2 - - -; 1 1 - 2 2e+06";
    QTest::newRow("as the watchdog saw them") << "{}" << "0 1 - - -; 0 2 - - -; 1 1 - - -";
  }
  void listsAFlightRecordersCollectivesWithoutAVerdict() {
    QFETCH(QString, arguments);
    TraceMaker trace;
    trace.writer.addCommunicator({1, "0", 2, {0, 1}});
    NewSpan entry{.traffic = trace.writer.intern("all_reduce"),
                  .communicator = 1,
                  .sequence = 1,
                  .bytes = 4000,
                  .arguments = trace.writer.addArguments(arguments.toStdString())};
    for (const int rank : {0, 1})
      trace.host(rank, "nccl:all_reduce", 70 * rank, 70 * rank + 2, entry, "communication");
    entry.sequence = 2;
    entry.unfinished = true;
    trace.host(0, "nccl:all_reduce", 200, 200, entry, "communication");
    const RunReader run = trace.analyzed();
    QTEST(
        rowsOf(run, "SELECT rank, sequence, last_rank, transfer_ns / 1e6, bus_bytes_per_s FROM collectives"),
        "rows");
    QCOMPARE(rowsOf(run, "SELECT (SELECT count(*) FROM idle), (SELECT max(abs(offset_ns)) FROM hosts)"),
             "0 0");
    const Summary summary = summarize(run);
    QVERIFY(!summary.idleFraction && !summary.perRank.at(0).idleNs && summary.collectives.at(0).count == 2);
    QVERIFY(toText(summary).find("A mean collective") != std::string::npos);
    QVERIFY(warningsOf(summary).contains("Rank 0 never finished all_reduce 2. "));
  }

  void givesEachOperationOfAGraphItsOwnKernel() {
    TraceMaker trace(RunOrigin::Measured);
    const TrackId stream = trace.writer.addTrack(0, TrackKind::Device, "stream", "host0");
    trace.device(0, "ncclDevKernel_Generic", 0, 10, {.track = stream});
    trace.device(0, "ncclDevKernel_Generic", 10, 20, {.track = stream});
    const TrackId operations = trace.writer.addTrack(0, TrackKind::Device, "NCCL", "host0");
    for (const auto& [name, startUs] : {std::pair("send", 9700), {"recv", 9800}, {"all_reduce", 10100}})
      trace.writer.addSpan({.track = operations,
                            .category = trace.writer.intern("communication"),
                            .startNs = startUs * 1000,
                            .durNs = 50'000,
                            .traffic = trace.writer.intern(name)});
    QCOMPARE(rowsOf(trace.analyzed(), "SELECT operation, start_ns / 1e6, transfer_ns / 1e6 FROM collectives"),
             "send 0 10; recv 9.8 0.05; all_reduce 10 10");
  }

  void usesOperatorsWhereThereIsNoDevice() {
    TraceMaker trace;
    trace.host(0, "aten::linear", 0, 10);
    trace.host(0, "aten::mm", 1, 9);
    trace.host(0, "gloo:all_reduce", 12, 20, {}, "user_annotation");
    QCOMPARE(rowsOf(trace.analyzed(), kIdle), "10 2 host; 12 8 transfer");
  }

  void doesNotTakeMissingRecordsForIdleTime() {
    TraceMaker trace;
    for (std::int64_t step = 0; step < 4; ++step)
      trace.host(0, "step", 10 * step, 10 * step + 10, {.step = step}, "step");
    trace.host(0, "cudaLaunchKernel", 31, 32, {.correlation = 1});
    trace.device(0, "a", 0, 9);
    trace.device(0, "b", 35, 40, {.correlation = 1});
    trace.writer.addLoss({0, 10 * kMs, 32 * kMs, 0, "capture was paused"});
    const RunReader run = trace.analyzed();
    QCOMPARE(rowsOf(run, "SELECT step FROM steps"), "0; 3");
    QCOMPARE(rowsOf(run, kIdle), "9 1 host; 30 2 unknown; 32 3 host");
    QCOMPARE(summarize(run).perRank.at(0).idleNs.value(), 4 * kMs);
  }

  void accountsForAHugeStepInSlices() {
    TraceMaker trace;
    for (std::int64_t index = 0; index < 60001; ++index) trace.device(0, "k", 3 * index, 3 * index + 2);
    const RunReader run = trace.analyzed();
    QCOMPARE(rowsOf(run,
                    "SELECT compute_ns / 1000000, idle_ns / 1000000, (SELECT sum(dur_ns) / 1000000 FROM "
                    "critical_path) "
                    "FROM rank_steps"),
             "120002 60000 180002");
    QCOMPARE(rowsOf(run, "SELECT DISTINCT cause FROM idle"), "unknown");
    QVERIFY(summarize(run).findings.at(0).kind == "unexplained");
  }

  void acceptsATraceWithNoWork() {
    TraceMaker empty, marked;
    QCOMPARE(summarize(empty.analyzed()).steps, 0);
    marked.host(0, "step", 0, 10, {.step = 4}, "step");
    const Summary summary = summarize(marked.analyzed());
    QVERIFY(summary.stepNs == 10 * kMs && !summary.idleFraction && summary.findings.empty());
  }

  void comparesKernels() {
    TraceMaker before, after;
    before.addDataParallelSteps({0, 1}, 1, true);
    after.addDataParallelSteps({0, 1}, -1, true);
    const Comparison comparison = compareRuns(before.analyzed(), after.analyzed());
    QVERIFY(comparison.verdict == Verdict::WithinNoise && comparison.warnings.empty());
    const KernelChange& gemm = comparison.kernels.at(0);
    QVERIFY(gemm.name == "gemm" && gemm.beforeNs == 11 * kMs && gemm.afterNs == 10 * kMs);
  }

  void keepsArgumentsFlowsAndInstants() {
    TraceMaker trace;
    RunWriter& writer = trace.writer;
    const TrackId track = writer.addTrack(0, TrackKind::Thread, "thread", "", {.pid = 7, .tid = 8});
    const SpanRef first =
        writer.addSpan({.track = track, .durNs = 5, .arguments = writer.addArguments(R"({"n":3})")});
    writer.addFlow(first, writer.addSpan({.track = track, .startNs = 9, .instant = true}),
                   writer.intern("then"));
    const RunReader run = trace.analyzed();
    QCOMPARE(rowsOf(run,
                    "SELECT f.name, a.args ->> 'n', a.instant, b.instant FROM flows f "
                    "JOIN spans a ON a.id = from_span JOIN spans b ON b.id = to_span"),
             "then 3 0 1");
    QCOMPARE(rowsOf(run, "SELECT pid, tid, device FROM tracks"), "7 8 -");
    QVERIFY(run.spanAt(track, 0, 1)->arguments == R"({"n":3})");
  }
};

QTEST_APPLESS_MAIN(TraceAnalysisTest)
#include "trace_analysis_test.moc"

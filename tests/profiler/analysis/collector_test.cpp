#include "profiler/analysis/collector.h"

#include <QTest>
#include <deque>

#include "profiler/analysis/summary.h"
#include "profiler/capture/spool_observer.h"
#include "storage/spool/spool_format.h"
#include "tests/synthetic/scratch.h"
#include "tests/synthetic/synthetic_run.h"

using namespace weft;

namespace {

/// A job's spools and their collector.
struct Recording {
  explicit Recording(const SyntheticJob& job) : writer(folder / "a.weft", describeSyntheticJob(job)) {
    for (int rank = 0; rank < job.ranks(); ++rank)
      ranks.push_back(&observers.emplace_back(folder / "spools", rank));
  }
  RunReader reader() const { return RunReader(writer.path()); }

  Scratch folder;
  RunWriter writer;
  Collector collector{folder / "spools", writer};
  std::deque<SpoolObserver> observers;
  std::vector<Observer*> ranks;
};

}  // namespace

class CollectorTest : public QObject {
  Q_OBJECT
private slots:
  void givesTheSameRunHoweverOftenItPolls_data() {
    QTest::addColumn<int>("every");
    QTest::newRow("each step") << 1;
    QTest::newRow("only at the end") << 1000;
  }
  void givesTheSameRunHoweverOftenItPolls() {
    QFETCH(int, every);
    const SyntheticJob job{.dp = 2, .pp = 2, .firstStep = 5, .steps = 12, .kernelsPerAction = 30};
    Recording recording(job);
    playSyntheticJob(job, recording.ranks, [&](std::int64_t step) {
      if (step % every == 0) QCOMPARE(recording.collector.poll().steps.at(0).step, step);
    });
    recording.collector.finish(RunState::Finished);
    writeSyntheticRun(recording.folder / "direct.weft", job);
    const RunReader direct(recording.folder / "direct.weft");
    for (const char* sql :
         {"SELECT * FROM steps", "SELECT * FROM idle ORDER BY rank, start_ns",
          "SELECT * FROM loads ORDER BY 1, 2, 3, 4", "SELECT * FROM transfers ORDER BY 1, 2, 3, 4",
          "SELECT name, rank, step, value FROM counters ORDER BY 1, 2, 3",
          "SELECT rank, level, message FROM logs ORDER BY rank",
          ("SELECT rank, track, depth, start_ns, name, category, dur_ns, step, microbatch, part, action, "
           "traffic, peer, communicator, sequence, bytes FROM spans ORDER BY 1, 2, 3, 4")}) {
      QVERIFY2(!direct.query(sql).rows.empty(), sql);
      QVERIFY2(recording.reader().query(sql).rows == direct.query(sql).rows, sql);
    }
  }

  void explainsNoStepBeforeItsSpansAreRead() {
    const SyntheticJob job{.pp = 1, .steps = 60, .kernelsPerAction = 200};
    Recording recording(job);
    playSyntheticJob(job, recording.ranks);
    QVERIFY(file_size(recording.observers[0].path()) > 40 * spool::kChunkBytes);
    const std::vector<StepRow> steps = recording.collector.poll().steps;
    QCOMPARE(std::ssize(steps), job.steps);
    for (const RankStepRow& row : recording.reader().rankSteps())
      QVERIFY(row.computeNs > steps.at(row.step).durNs() / 2);
  }

  void readsWhatARankDidOfTheNextStepBeforeItExplainsThisOne() {
    constexpr std::int64_t kSpans = 100000;
    Recording recording({.pp = 2});
    Observer& ahead = *recording.ranks[0];
    ahead.stepFinished({.step = 0, .startNs = 1, .endNs = 10});
    for (std::int64_t startNs = 10; startNs < 10 + 2 * kSpans; startNs += 2) {
      ahead.begin(SpanTrack::Main, {.kind = SpanKind::Compute, .name = "forward", .step = 1}, startNs);
      ahead.end(SpanTrack::Main, startNs + 1);
    }
    recording.ranks[1]->stepFinished({.step = 0, .startNs = 1, .endNs = 3 * kSpans});
    recording.collector.poll();
    QCOMPARE(recording.reader().rankSteps().at(0).computeNs, kSpans);
  }

  void waitsForEveryRankAndTilesTheSteps() {
    Recording recording({.pp = 2});
    Observer &fast = *recording.ranks[0], &slow = *recording.ranks[1];
    fast.stepFinished({.step = 0, .startNs = 100, .endNs = 200});
    fast.begin(SpanTrack::Main, {.kind = SpanKind::Compute, .name = "forward", .step = 1}, 200);
    QVERIFY(recording.collector.poll().steps.empty() && !recording.collector.latestStep());
    slow.stepFinished({.step = 0, .startNs = 110, .endNs = 230});
    for (Observer* rank : recording.ranks) rank->checkpointSaved(1, "ckpt");
    QCOMPARE(recording.collector.poll().checkpoints.size(), 1U);
    QCOMPARE(recording.reader().rankSteps().at(0).computeNs, 30);
    fast.end(SpanTrack::Main, 300);
    for (Observer* rank : recording.ranks) rank->stepFinished({.step = 1, .startNs = 200, .endNs = 300});
    recording.collector.poll();
    QCOMPARE(recording.collector.latestStep()->startNs, 230);
    QCOMPARE(recording.reader().rankSteps({1, 1}).at(0).computeNs, 70);
    QCOMPARE(recording.reader().checkpoints().size(), 1U);
  }

  void keepsWhatAKilledRankWasDoing() {
    const Scratch folder;
    QVERIFY(runUntilKilled([&] {
      SpoolObserver rank(folder / "spools", 0);
      rank.stepFinished({.step = 0, .startNs = 10, .endNs = 20});
      rank.begin(SpanTrack::Main, {.kind = SpanKind::Compute, .name = "backward", .step = 1}, 20);
      rank.begin(SpanTrack::Main,
                 {.kind = SpanKind::Wait, .name = "wait", .step = 1, .microbatch = 2, .peer = 3}, 30);
      rank.log(LogLevel::Error, "out of memory");
      raise(SIGKILL);
    }));
    RunWriter writer(folder / "a.weft", {.ranks = 1});
    Collector collector(folder / "spools", writer);
    QCOMPARE(collector.poll().logs.size(), 1U);
    QCOMPARE(describe(collector.openSpan(0).value()).c_str(), "\"wait\" (step 1, microbatch 2, with rank 3)");
    QCOMPARE(collector.lastError(0).c_str(), "out of memory");
    collector.finish(RunState::Failed, "Rank 0 was killed.");
    const RunReader run(folder / "a.weft");
    QCOMPARE(run.steps().size(), 1U);
    QCOMPARE(run.query("SELECT name FROM spans WHERE unfinished").rows.size(), 2U);
    QCOMPARE(run.info().message.c_str(), "Rank 0 was killed.");
  }

  void goesOnPastADamagedSpool() {
    const SyntheticJob job{.steps = 10};
    Recording recording(job);
    playSyntheticJob(job, recording.ranks);
    overwriteBytes(recording.observers[1].path(), spool::kHeaderBytes + spool::kChunkBytes + 12000, "damage");
    std::ofstream(recording.folder / "spools/stray.spool") << std::string(1000, 's');
    const SpoolObserver extra(recording.folder / "spools", 2);
    const Collector::News news = recording.collector.finish(RunState::Finished);
    QCOMPARE(std::ranges::count(news.logs, "warning", &LogRow::level), 3);

    const RunReader run = recording.reader();
    QCOMPARE(run.steps().size(), 10U);
    QCOMPARE(run.losses().at(0).rank, 1);
    QVERIFY(run.idle({9, 9}, 1) ==
            (std::vector<IdleRow>{{9, 1, run.steps()[9].startNs, run.steps()[9].durNs()}}));
    // The steps before the damage still count.
    const Summary summary = summarize(run);
    const std::int64_t lastWhole = summary.incompleteSteps.at(0) - 1;
    QVERIFY(lastWhole >= 2 && summary.incompleteSteps.back() == 9);
    QCOMPARE(summary.idleFraction.value(), breakdownOf(run, {2, lastWhole}).idleFraction());
    QCOMPARE(summary.breakdown.mean.idle(IdleCause::Unknown), 0);
    QCOMPARE(summary.stragglers.value().steps, lastWhole - 1);
  }

  void countsWhatAFullSpoolDropped() {
    const Scratch folder;
    QVERIFY(runUntilKilled([&] {
      limitFileSize(1 << 20);
      SpoolObserver rank(folder / "spools", 0);
      playSyntheticJob({.pp = 1, .steps = 40, .kernelsPerAction = 30}, std::array<Observer*, 1>{&rank});
      raise(SIGKILL);
    }));
    RunWriter writer(folder / "a.weft", {.ranks = 1});
    Collector(folder / "spools", writer).finish(RunState::Finished);
    const RunReader run(folder / "a.weft");
    QCOMPARE(run.steps().size(), 40U);
    QVERIFY(run.info().lostRecords > 1000 && run.logs().back().message.find("no room") != std::string::npos);
    QCOMPARE(breakdownOf(run, {0, 0}).mean.idle(IdleCause::Unknown), 0);
    QCOMPARE(breakdownOf(run, {39, 39}).mean.idle(IdleCause::Unknown), run.steps().back().durNs());
  }

  void toleratesAClockThatIsSetBack() {
    Recording recording({.pp = 1});
    Observer& rank = *recording.ranks[0];
    rank.end(SpanTrack::Main, 5);
    rank.begin(SpanTrack::Main, {.kind = SpanKind::Compute, .name = "forward"}, 1000);
    rank.end(SpanTrack::Main, 400);
    rank.stepFinished({.startNs = 900, .endNs = 500});
    recording.collector.finish(RunState::Finished);
    QCOMPARE(recording.reader().spans(0, 0, 2000).at(0).durNs, 0);
    QCOMPARE(recording.reader().steps().at(0).durNs(), 0);
    QVERIFY(!toText(summarize(recording.reader())).empty());
  }
};

QTEST_APPLESS_MAIN(CollectorTest)
#include "collector_test.moc"

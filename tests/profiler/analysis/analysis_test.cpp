#include <QTest>
#include <cmath>
#include <nlohmann/json.hpp>

#include "profiler/analysis/balance.h"
#include "profiler/analysis/comparison.h"
#include "profiler/analysis/curves.h"
#include "profiler/analysis/summary.h"
#include "profiler/analysis/traffic.h"
#include "profiler/analysis/units.h"
#include "storage/run/run_writer.h"
#include "tests/synthetic/scratch.h"
#include "tests/synthetic/synthetic_run.h"

using namespace weft;

class AnalysisTest : public QObject {
  Q_OBJECT
  Scratch folder_;
  int runs_ = 0;

  std::filesystem::path newPath() { return folder_ / std::to_string(++runs_); }
  RunReader runOf(const SyntheticJob& job) {
    const auto path = newPath();
    writeSyntheticRun(path, job);
    return RunReader(path);
  }

private slots:
  void causesAddUpToEveryStep() {
    for (int seed = 0; seed < 24; ++seed) {
      const SyntheticJob job{.dp = 1 + seed % 3,
                             .pp = 1 + seed % 4,
                             .microbatches = 1 + seed % 7,
                             .steps = 3,
                             .multiplexed = seed % 5 < 3,
                             .balanced = seed < 12,
                             .kernelsPerAction = seed % 2};
      const RunReader run = runOf(job);
      const SqlResult sums = run.query(
          "SELECT s.dur_ns = (SELECT sum(dur_ns) FROM idle WHERE step = s.step AND rank = r.rank) + "
          "(SELECT sum(dur_ns) FROM spans WHERE step = s.step AND rank = r.rank AND category = 'compute' AND "
          "depth = 0) "
          "AND s.dur_ns = (SELECT sum(dur_ns) FROM step_times WHERE step = s.step AND rank = r.rank) "
          "FROM steps s JOIN rank_steps r USING (step)");
      QCOMPARE(std::ranges::count(sums.rows, std::vector<SqlValue>{std::int64_t{1}}), 3 * job.ranks());
      QCOMPARE(breakdownOf(run).mean.idle(IdleCause::Unknown), 0);
      for (const StepRow& step : run.steps()) {
        std::int64_t timeNs = step.startNs;
        for (const CriticalRow& piece : run.criticalPath({step.step, step.step})) {
          QCOMPARE(piece.startNs, timeNs);
          QVERIFY2(piece.activity == "compute" || piece.activity == "host" || piece.activity == "transfer" ||
                       piece.activity == "data_loading",
                   piece.activity.c_str());
          timeNs += piece.durNs;
        }
        QCOMPARE(timeNs, step.endNs);
      }
    }
  }

  void measuresTheTextbookBubble() {
    const Breakdown time =
        breakdownOf(runOf({.pp = 4, .steps = 6, .encoderShare = 0, .linkNs = 0, .jitter = 0}), {1, 5});
    const double bubbleNs =
        time.mean.idle(IdleCause::PipelineFill) + time.mean.idle(IdleCause::PipelineDrain);
    QVERIFY(std::abs(bubbleNs / (3 * 3 * 4e6) - 1) <= 0.03);
    QCOMPARE(time.mean.totalWorkNs() + time.mean.totalIdleNs(), time.stepNs);
  }

  void namesThePlantedFaultFirst_data() {
    QTest::addColumn<SyntheticJob>("job");
    QTest::addColumn<QString>("kind");
    QTest::addColumn<QString>("set");
    QTest::newRow("healthy") << SyntheticJob{} << "" << "";
    QTest::newRow("healthy, large") << SyntheticJob{.dp = 4, .pp = 4, .microbatches = 16} << "" << "";
    QTest::newRow("one rank") << SyntheticJob{.pp = 1, .multiplexed = false} << "" << "";
    QTest::newRow("first stage") << SyntheticJob{.multiplexed = false} << "encoder_placement"
                                 << "layout.encoder.placement=multiplexed";
    QTest::newRow("slow rank") << SyntheticJob{.dp = 2, .slowRank = 3} << "slow_rank" << "";
    QTest::newRow("slow stage") << SyntheticJob{.dp = 2, .slowStage = 1} << "uneven_stages"
                                << "layout.stage_layers=[5,3]";
    QTest::newRow("slow loader") << SyntheticJob{.dp = 2, .dataWaitNs = 50'000'000} << "data_loading"
                                 << "data.prefetch=4";
    QTest::newRow("lengths") << SyntheticJob{.dp = 4, .balanced = false} << "imbalance"
                             << "layout.balance=grouped";
    QTest::newRow("bubble") << SyntheticJob{.pp = 4, .microbatches = 4} << "pipeline_bubble"
                            << "layout.schedule=zb-h1";
    QTest::newRow("slow link") << SyntheticJob{.dp = 2, .pp = 1, .linkNs = 10'000'000} << "transfer" << "";
  }
  void namesThePlantedFaultFirst() {
    QFETCH(SyntheticJob, job);
    const std::vector<Finding> findings = findingsOf(runOf(job));
    const Finding first = findings.empty() ? Finding{} : findings.front();
    QTEST(QString::fromStdString(first.kind), "kind");
    QTEST(QString::fromStdString(first.set.empty() ? "" : first.set.front()), "set");
    if (job.slowRank >= 0) QVERIFY(first.ranks == std::vector{job.slowRank});
  }

  /// The generator can also run the job without the fault, which is what the replay predicts.
  void replaysStragglers_data() {
    QTest::addColumn<SyntheticJob>("job");
    QTest::addColumn<QString>("cause");
    QTest::newRow("healthy") << SyntheticJob{.dp = 4} << "none";
    QTest::newRow("rank") << SyntheticJob{.dp = 4, .slowRank = 6} << "rank";
    QTest::newRow("stage") << SyntheticJob{.dp = 4, .encoderShare = 0, .slowStage = 1} << "stage";
    QTest::newRow("lengths") << SyntheticJob{.dp = 4, .steps = 40, .balanced = false} << "sequence";
  }
  void replaysStragglers() {
    QFETCH(SyntheticJob, job);
    const Summary summary = summarize(runOf(job));
    const Stragglers found = summary.stragglers.value();
    QTEST(QString::fromStdString(found.cause), "cause");
    QVERIFY(found.rank == job.slowRank && found.stage == job.slowStage);

    SyntheticJob even = job;
    even.slowRank = even.slowStage = -1;
    even.balanced = true;
    const Breakdown evenTime = summarize(runOf(even)).breakdown;
    const double evenNs =
        evenTime.stepNs * summary.breakdown.mean.totalWorkNs() / evenTime.mean.totalWorkNs();
    const double expected = summary.breakdown.stepNs / evenNs;
    QVERIFY2(std::abs(found.slowdown / expected - 1) <= 0.04,
             qPrintable(QString("%1 %2").arg(found.slowdown).arg(expected)));
  }

  void measuresUtilization() {
    RunWriter writer(newPath(),
                     {.ranks = 2, .settings = {{"layout.tp", "2"}, {"model.encoders.ice.frozen", "true"}}});
    writer.addStep({.endNs = 1'000'000'000});
    for (const int rank : {0, 1}) {
      writer.setFact({rank, "gpu", "NVIDIA A100-SXM4-80GB"});
      writer.addLoad({.rank = rank, .part = "llm", .cost = 50e12});
      writer.addLoad({.rank = rank, .part = "ice", .cost = 6e12});
    }
    writer.finish(RunState::Finished);
    QCOMPARE(summarize(RunReader(writer.path())).mfu.value(), 0.5);
    QCOMPARE(summarize(RunReader(writer.path()), 624e12).mfu.value(), 0.25);
  }

  void splitsTheEnginesCollectives() {
    const RunReader run = runOf({.dp = 2, .pp = 1, .steps = 2, .slowRank = 1});
    const SqlResult rows = run.query(
        "SELECT wait_ns > 0, transfer_ns, last_rank FROM collectives "
        "WHERE step = 1 AND operation = 'all-reduce gradient' ORDER BY rank");
    using Row = std::vector<SqlValue>;
    QVERIFY(rows.rows == (std::vector<Row>{{1L, 1'000'000L, 1L}, {0L, 1'000'000L, 1L}}));
  }

  void summarizesAsTheContractSays() {
    const RunReader run = runOf({.steps = 6, .label = "bad \xff byte \x1b[2J"});
    const auto json = nlohmann::json::parse(toJson(summarize(run)));
    QVERIFY(json.at("origin") == "measured" && json.at("state") == "finished" && json.at("ranks") == 2);
    QVERIFY(json.at("straggler_slowdown").is_number() && json.at("mfu").is_null() &&
            json.at("findings").is_array());
    const auto sql = [&](const char* text) { return std::get<double>(run.query(text).rows.at(0).at(0)); };
    QCOMPARE(json.at("step_ns").get<double>(),
             sql("SELECT 1.0 * dur_ns FROM steps WHERE step > 0 ORDER BY 1 LIMIT 1 OFFSET 2"));
    QCOMPARE(json.at("tokens_per_s").get<double>(),
             sql("SELECT 1e9 * sum(tokens) / sum(dur_ns) FROM steps WHERE step > 0"));
    QCOMPARE(json.at("idle_fraction").get<double>(),
             sql("SELECT total(dur_ns) / (SELECT 2 * sum(dur_ns) FROM steps WHERE step > 0) FROM idle WHERE "
                 "step > 0"));
    const auto& rank = json.at("per_rank").at(1);
    QCOMPARE(rank.at("compute_ns").get<double>(),
             sql("SELECT total(dur_ns) FROM spans WHERE rank = 1 AND category = 'compute'"));
    QCOMPARE(rank.at("span_ns").get<double>(), sql("SELECT 1.0 * (max(start_ns + dur_ns) - min(start_ns)) "
                                                   "FROM spans WHERE rank = 1 AND category = 'compute'"));
    QVERIFY(rank.at("idle_ns") > 0 && rank.at("comm_overlap").is_null());
    const QString text = QString::fromStdString(toText(summarize(run)));
    QVERIFY(text.contains("idle: pipeline fill") && !text.contains('\x1b'));
  }

  void saysNullOfARunWithNoSteps() {
    const RunReader run = runOf({.steps = 0});
    const auto json = nlohmann::json::parse(toJson(summarize(run)));
    for (const char* key : {"step_ns", "tokens_per_s", "idle_fraction"}) QVERIFY(json.at(key).is_null());
    QVERIFY(json.at("per_rank").at(0).at("span_ns").is_null());
    QVERIFY(balanceOf(run).parts.empty() && trafficOf(run).kinds.empty() && curvesOf(run).steps.empty());
    const Comparison comparison = compareRuns(run, runOf({}));
    QVERIFY(comparison.verdict == Verdict::TooFewSteps && comparison.warnings.size() == 1);
    QVERIFY(nlohmann::json::parse(toJson(comparison)).at("speedup").is_null());
  }

  void measuresBalanceStepByStep() {
    RunWriter writer(newPath(), {.ranks = 3});
    for (const int step : {0, 1, 2}) {
      if (step < 2) writer.addStep({.step = step});
      writer.addLoad({.step = step, .rank = step % 2, .part = "audio", .cost = 3, .costBefore = 4});
      writer.addLoad({.step = step, .rank = 1 - step % 2, .part = "audio", .cost = 1});
      writer.addLoad({.step = step, .rank = 2, .part = "llm", .tokens = 10, .cost = 1});
    }
    writer.finish(RunState::Stopped);
    const RunBalance balance = balanceOf(RunReader(writer.path()));
    QVERIFY(balance.parts.at(0).part == "llm" && balance.parts.at(0).ranks.at(2).tokens == 10);
    QCOMPARE(balance.parts.at(1).ranks.at(0).cost, 2.0);
    QCOMPARE(balance.parts.at(1).imbalance, 1.5);
    QCOMPARE(balance.encoderImbalanceBefore, 2.0);
  }

  void measuresBalanceOverMoreStepsThanItHoldsAtOnce() {
    constexpr int kRanks = 300, kSteps = 10;
    RunWriter writer(newPath(), {.ranks = kRanks});
    for (int step = 0; step < kSteps; ++step) {
      writer.addStep({.step = 2 * step});
      // Ranks join one by one, and the newest has twice the load of the others.
      for (int rank = 0; rank <= step; ++rank)
        writer.addLoad({.step = 2 * step, .rank = rank, .part = "audio", .cost = rank == step ? 2.0 : 1.0});
    }
    writer.finish(RunState::Stopped);
    const RunBalance balance = balanceOf(RunReader(writer.path()));
    QCOMPARE(balance.steps, kSteps);
    for (int rank = 0; rank < kSteps; ++rank)
      QCOMPARE(balance.parts.at(0).ranks.at(rank).cost, (kSteps + 1.0 - rank) / kSteps);
    QCOMPARE(balance.encoderImbalance, 2.0 * kSteps / (65.0 / kSteps));
  }

  void sumsTrafficAndDrawsCurves() {
    const RunReader run = runOf({.steps = 4});
    const RunTraffic traffic = trafficOf(run, {1, 2}, {0, 1});
    QVERIFY(traffic.steps.steps.size() == 2 && traffic.kinds.at(0).kind == "pipeline");
    QCOMPARE(traffic.kinds[0].cells.at(0).use.bytes, 8 * (4 << 20));
    QCOMPARE(traffic.kinds[0].acrossNodes.bytes, traffic.kinds[0].total.bytes);
    const Curves curves = curvesOf(run, {2, 3});
    QCOMPARE(curves.loss.at(1), run.steps().at(3).loss);
    QCOMPARE(curves.idleFraction.at(0), breakdownOf(run, {2, 2}).idleFraction());
  }

  void comparesAgainstNoise() {
    const RunReader base = runOf({}), slow = runOf({.multiplexed = false});
    const Comparison gain = compareRuns(slow, base);
    QVERIFY(gain.verdict == Verdict::Faster && gain.speedup > 1.2 && gain.sameSteps && gain.warnings.empty());
    QVERIFY(gain.changes.size() == 1 && gain.changes[0].after == "multiplexed" &&
            gain.largestLossDifference == 0.0);
    QVERIFY(toText(gain).find(headline(gain)) != std::string::npos);
    QVERIFY(compareRuns(base, slow).verdict == Verdict::Slower);
    QVERIFY(compareRuns(base, base).verdict == Verdict::WithinNoise);

    const Comparison reseeded = compareRuns(base, runOf({.seed = 2}));
    QVERIFY(reseeded.verdict == Verdict::WithinNoise &&
            reseeded.warnings.at(0).starts_with("The samples differ"));
    const Comparison later = compareRuns(base, runOf({.firstStep = 20}));
    QVERIFY(!later.sameSteps && later.warnings.at(0).starts_with("The steps differ"));
    QVERIFY(compareRuns(base, runOf({.steps = 3})).verdict == Verdict::TooFewSteps);
  }

  void writesUnits() {
    QCOMPARE(durationText(12'345'678).c_str(), "12.3 ms");
    QCOMPARE(durationText(999'700).c_str(), "1.00 ms");
    QCOMPARE(bytesText(1536).c_str(), "1.50 KiB");
    QCOMPARE(countText(7).c_str(), "7");
    QCOMPARE(percentText(std::nan("")).c_str(), "-");
  }
};

QTEST_APPLESS_MAIN(AnalysisTest)
#include "analysis_test.moc"

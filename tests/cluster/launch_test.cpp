#include <QJsonObject>
#include <QTest>
#include <cmath>
#include <csignal>

#include "profiler/analysis/collector.h"
#include "profiler/session/attach/attach_session.h"
#include "profiler/session/attach/job_member.h"
#include "profiler/session/launch/cluster.h"
#include "storage/run/run_writer.h"
#include "tests/cluster/test_cluster.h"
#include "tests/support/scratch_root.h"
#include "tests/support/tiny_job.h"

#define VERIFY_SUCCESS(call)                            \
  do {                                                  \
    const ProgramResult& ended = (call);                \
    QVERIFY2(ended.status == 0, qPrintable(ended.err)); \
  } while (false)
#define ONLY_IN_FULL_TESTS \
  if (!qEnvironmentVariableIsSet("WEFT_FULL_TESTS")) QSKIP("Set WEFT_FULL_TESTS to run it.")

namespace weft {
namespace {
namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Words = std::vector<std::string>;

constexpr int kSteps = 6;
constexpr const char *kBothHosts = "--hosts=node-a,node-b", *kEndless = "train.steps=1000000";
/// A shell that saw it unquoted would leave a file named "pwned" in a home folder.
constexpr const char* kOddName = "my jöb's $(touch pwned) `touch pwned` %j ${local_rank} $$; x";

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

}  // namespace

/// Real workers on hosts that have their own networks, disks and sshd, under real launchers.
class LaunchTest : public QObject {
  Q_OBJECT

  std::string newRun() { return cluster_->shared() / ("run" + std::to_string(++runs_) + ".weft"); }
  ProgramResult train(const Words& words) const {
    return runWeft(
        Words{"train", job_, "--set=train.steps=6", "--set=layout.dp=2", "--set=layout.ranks_per_node=1"} +
        words);
  }
  std::unique_ptr<Session> launch(Cluster cluster, const Words& overrides, const std::string& run) const {
    return std::make_unique<Session>(
        loadJobSource(job_, Words{"train.steps=6", "layout.dp=2", "layout.ranks_per_node=1"} + overrides),
        SessionOptions{.runFile = run,
                       .workers = {.cluster = std::make_shared<Cluster>(std::move(cluster))}});
  }
  static bool reaches(const Session& session, std::int64_t step) {
    return eventually([&] { return session.status().nextStep >= step || session.status().ended(); }) &&
           !session.status().ended();
  }
  void startSlurm() {
    if (!std::exchange(hasSlurm_, true)) cluster_->startSlurm();
  }
  std::string slurmJob() const {
    return cluster_->run("login", {"squeue", "--noheader", "--states=PD,R", "--format=%A"})
        .out.trimmed()
        .toStdString();
  }
  std::string signalRank(const std::string& host, const std::string& run, const char* signal,
                         int rank = 1) const {
    const QJsonArray pids =
        queryRun(run, "SELECT value FROM facts WHERE key = 'pid' AND rank = " + std::to_string(rank));
    return cluster_->run(host, {"kill", signal, pids.at(0)["value"].toString().toStdString()})
        .err.toStdString();
  }

  /// Empty if the run has at least `steps` of the local run's steps, with their losses.
  std::string lossFault(const std::string& run, int steps = kSteps) const {
    const QJsonArray rows = queryRun(run, "SELECT step, loss FROM steps WHERE step < 6");
    if (rows.size() < steps) return "only " + std::to_string(rows.size()) + " steps";
    for (const QJsonValue row : rows)
      if (const double local = losses_.at(row["step"].toInt());
          !(std::abs(row["loss"].toDouble() - local) <= 1e-4 * local))
        return "the loss of step " + std::to_string(row["step"].toInt());
    return {};
  }

  /// What the ranks left on their own disks, read without any agent.
  std::string ownRecord(const fs::path& folder) {
    const fs::path spools = cluster_->shared() / "own spools";
    for (const char* host : {"node-a", "node-b"})
      fs::copy(
          cluster_->diskOf(host) / folder.lexically_relative(cluster_->local()) / "nodes" / host, spools,
          fs::copy_options::recursive | fs::copy_options::skip_symlinks | fs::copy_options::skip_existing);
    std::string run = newRun();
    RunDescription description;
    description.ranks = 2;
    RunWriter writer(run, description);
    Collector collector(spools, writer);
    collector.poll();
    collector.finish(RunState::Stopped, {});
    return run;
  }

  ScratchRoot scratch_;
  std::optional<TestCluster> cluster_;
  std::string job_;
  std::vector<double> losses_;
  Words hostsOn_{"login", "node-a", "node-b"};
  int runs_ = 0;
  bool hasSlurm_ = false;

private slots:
  void initTestCase() {
    if (const std::string why = TestCluster::whyUnavailable(); !why.empty()) QSKIP(why.c_str());
    cluster_.emplace();
    fs::create_directories(cluster_->shared() / kOddName);
    job_ = writeTinyJob(cluster_->shared() / kOddName);
    const std::string run = newRun();
    VERIFY_SUCCESS(runWeft({"train", job_, "--set=train.steps=6", "-o", run}));
    losses_ = queryNumbers(run, "SELECT loss FROM steps ORDER BY step");
    QCOMPARE(std::ssize(losses_), kSteps);
  }

  void cleanup() {
    for (const char* host : {"login", "node-a", "node-b"})
      QVERIFY(!fs::exists(cluster_->diskOf(host) / "home/pwned"));
    QVERIFY(!fs::exists("pwned"));
    const Words ours{"sh", "-c", "cat /proc/[0-9]*/comm | grep -E '^(weft|srun)'; echo none else"};
    for (const std::string& host : hostsOn_)
      QVERIFY2(eventually([&] { return cluster_->run(host, ours).out == "none else\n"; }, 60s),
               qPrintable(host.c_str() + (": " + cluster_->run(host, ours).out)));
  }

  void aCutLinkLosesNothing_data() {
    QTest::addColumn<QString>("launcher");
    QTest::newRow("ssh") << "ssh";
    QTest::newRow("sbatch") << "sbatch";
    QTest::newRow("torchrun") << "torchrun";
  }
  /// No two hosts share a disk for the job's records.
  void aCutLinkLosesNothing() {
    QFETCH(QString, launcher);
    Words words{"--launcher=" + launcher.toStdString(), "--set", kEndless, "--detach"};
    if (launcher == "sbatch") {
      startSlurm();
      words.emplace_back("--hosts=login");
    } else {
      words = words + Words{kBothHosts, "--copy", "--remote-dir", std::string("~/") + kOddName};
    }
    if (launcher == "torchrun") {
      ONLY_IN_FULL_TESTS;
      if (!installTorchrun()) QSKIP("Python with torch is not installed.");
    }
    if (launcher == "ssh") {
      const ProgramResult checked = train(words + Words{"--dry-run"});
      VERIFY_SUCCESS(checked);
      QVERIFY2(checked.out.isEmpty() && checked.err.contains("Every host can run"), qPrintable(checked.err));
    }
    const ProgramResult started = train(words);
    VERIFY_SUCCESS(started);
    const AttachTarget target = parseAttachTarget(started.out.trimmed().toStdString());
    // It has trained with nobody watching by the time the second viewer comes.
    {
      const AttachSession first({.target = target, .runFile = newRun()});
      QVERIFY(eventually([&] { return first.status().job.nextStep >= 2 || first.status().job.ended(); }));
      QCOMPARE(first.status().job.error, "");
    }
    const std::string run = newRun();
    AttachSession viewer({.target = target, .runFile = run, .silenceLimit = 4s});
    QVERIFY(eventually([&] { return viewer.status().job.nextStep >= kSteps; }));
    cluster_->cutLink();
    const bool noticed = eventually([&] { return !viewer.status().connected; });
    const std::int64_t seen = viewer.status().job.nextStep;
    cluster_->mendLink();
    QVERIFY(noticed);
    QVERIFY(eventually([&] { return viewer.status().connected && viewer.status().job.nextStep > seen + 1; }));
    viewer.requestStop();
    QVERIFY2(viewer.waitFor(120s), viewer.status().job.activity.c_str());
    QVERIFY2(viewer.status().job.state == SessionState::Stopped, viewer.status().job.error.c_str());
    QVERIFY(viewer.status().reconnections > 0);

    QCOMPARE(lossFault(run), "");
    QCOMPARE(queryRun(run, "SELECT name FROM hosts WHERE name LIKE 'node-_'").size(), 2);
    fs::remove_all(cluster_->shared() / "own spools");
    const std::string own = ownRecord(target.path);
    for (const char* sql :
         {"SELECT step, loss, grad_norm, tokens FROM steps ORDER BY 1",
          "SELECT rank, track, name, category, step, microbatch, dur_ns FROM spans ORDER BY 1, 2, start_ns, "
          "7, 3",
          "SELECT * FROM transfers ORDER BY 1, 2, 3, 4", "SELECT * FROM loads ORDER BY 1, 2, 3, 4"}) {
      const QJsonArray attached = queryRun(run, sql), recorded = queryRun(own, sql);
      QVERIFY2(!recorded.isEmpty(), sql);
      QCOMPARE(attached.size(), recorded.size());
      QVERIFY2(attached == recorded, sql);
    }
  }

  void hostsWithoutASharedDiskResumeUnderAnotherLayout() {
    if (!installTorchrun()) QSKIP("Python with torch is not installed.");
    const std::string first = newRun(), second = newRun();
    const Words where{kBothHosts, "--copy", "--remote-dir=work", "--set=checkpoint.dir=saved"};
    VERIFY_SUCCESS(train(where + Words{"--launcher=torchrun", "--set=train.steps=3", "-o", first}));
    VERIFY_SUCCESS(
        train(where + Words{"--resume=saved", "--set=layout.dp=1", "--set=layout.pp=2", "-o", second}));
    QCOMPARE(lossFault(first, 3) + lossFault(second, 3), "");
    QCOMPARE(queryNumbers(second, "SELECT min(step) FROM steps").at(0), 3);
    QVERIFY(fs::exists(cluster_->diskOf("node-b") / "home/work/saved/step-000006/shard-00000.safetensors"));
  }

  void slurmsQueueIsShownAndPreemptionSaves_data() {
    QTest::addColumn<bool>("requeued");
    QTest::newRow("cancelled") << false;
    QTest::newRow("requeued") << true;
  }
  void slurmsQueueIsShownAndPreemptionSaves() {
    QFETCH(bool, requeued);
    startSlurm();
    const std::string run = newRun(), saved = run + ".saved";
    const auto session = launch({.launcher = LaunchMethod::Sbatch,
                                 .hosts = {"login"},
                                 .options = {"--hold", std::string("--comment=") + kOddName},
                                 .jobsDir = cluster_->shared() / kOddName / ".jobs"},
                                {kEndless, "checkpoint.dir=" + saved}, run);
    QVERIFY2(eventually([&] {
               return session->status().activity.find("PENDING (JobHeld") != std::string::npos ||
                      session->status().ended();
             }),
             session->status().activity.c_str());
    QCOMPARE(session->status().error, "");
    const std::string id = slurmJob();
    VERIFY_CONTAINS(session->status().activity, id);
    VERIFY_SUCCESS(cluster_->run("login", {"scontrol", "release", id}));
    QVERIFY2(reaches(*session, kSteps), session->status().error.c_str());
    // Either sends the signals of a pre-emption.
    VERIFY_SUCCESS(
        cluster_->run("login", requeued ? Words{"scontrol", "requeuehold", id} : Words{"scancel", id}));
    QVERIFY(session->waitFor(120s));
    const SessionStatus status = session->status();
    if (requeued) VERIFY_SUCCESS(cluster_->run("login", {"scancel", id}));
    QCOMPARE(status.requeued, requeued);
    QVERIFY2(status.state == SessionState::Stopped, status.error.c_str());
    QCOMPARE(status.checkpointStep, status.nextStep);
    QVERIFY(fs::exists(status.checkpoint / "checkpoint.json"));
    QCOMPARE(lossFault(run), "");
  }

  void aTrialOnHostsDoesNotClaimToFinishTheJob() {
    const auto hosts = std::make_shared<Cluster>(Cluster{.hosts = {"node-a", "node-b"}});
    const Session trial(loadJobSource(job_, {"layout.dp=2", "layout.ranks_per_node=1"}),
                        {.runFile = newRun(), .trialSteps = 2, .workers = {.cluster = hosts}});
    QVERIFY(eventually([&] { return trial.status().ended(); }));
    QCOMPARE(trial.status().error, "");
    QCOMPARE(trial.status().activity, "Tried 2 steps");
  }

  void aQueuedJobCanBeCancelled() {
    startSlurm();
    const auto session =
        launch({.launcher = LaunchMethod::Sbatch, .hosts = {"login"}, .options = {"--hold"}}, {}, newRun());
    QVERIFY(eventually([&] {
      return session->status().activity.find("PENDING") != std::string::npos || session->status().ended();
    }));
    session->requestStop();
    QVERIFY(session->waitFor(120s));
    QVERIFY2(session->status().state == SessionState::Stopped, session->status().error.c_str());
    QCOMPARE(slurmJob(), "");
  }

  void srunStartsIt() {
    startSlurm();
    const std::string run = newRun();
    VERIFY_SUCCESS(
        train({"--launcher=srun", "--hosts=login", "--setup=export GLOO_SOCKET_IFNAME=eth0", "-o", run}));
    QCOMPARE(lossFault(run), "");
  }

  void aBareWorkerTakesItsRankFromTheLauncher_data() {
    QTest::addColumn<Words>("launcher");
    QTest::newRow("srun") << Words{"srun", "--nodes=2"};
    QTest::newRow("mpirun") << Words{"mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"};
    QTest::newRow("torchrun") << Words{"torchrun", "--standalone", "--nproc-per-node=2", "--no-python"};
  }
  void aBareWorkerTakesItsRankFromTheLauncher() {
    QFETCH(Words, launcher);
    std::string job = job_;
    if (launcher[0] == "srun") startSlurm();
    if (launcher[0] == "mpirun" && !fs::exists("/usr/bin/mpirun")) QSKIP("Open MPI is not installed.");
    if (launcher[0] == "torchrun") {
      ONLY_IN_FULL_TESTS;
      if (!installTorchrun()) QSKIP("Python with torch is not installed.");
      fs::create_directory_symlink(kOddName, cluster_->shared() / "plain");  // It rewrites $ in arguments.
      job = cluster_->shared() / "plain/job.toml";
    }
    const std::string folder = cluster_->shared() / ("bare " + launcher[0]), run = newRun();
    VERIFY_SUCCESS(cluster_->run("login", launcher + Words{"weft-worker", job, "--set=train.steps=6",
                                                           "--set=layout.pp=2", "--folder", folder}));
    VERIFY_SUCCESS(runWeft({"attach", "ssh://login" + folder, "-o", run}));
    QCOMPARE(lossFault(run), "");
  }

  void bareWorkersNameWhatDoesNotFit() {
    const auto start = [&](const char* host, int rank, const Words& more) {
      return cluster_->start(host, Words{"env", "RANK=" + std::to_string(rank), "WORLD_SIZE=2",
                                         "MASTER_ADDR=node-a", "weft-worker", job_} +
                                       more);
    };
    const auto refusal = [&](const Words& first, const Words& second) {
      const auto other = start("node-b", 1, second);
      const ProgramResult result = start("node-a", 0, first)->wait();
      return result.status == 2 && other->wait().status == 2 ? result.err : "another status";
    };
    VERIFY_CONTAINS(refusal({}, {}), "The layout has 1 rank, but the launcher has started 2");
    VERIFY_CONTAINS(refusal({"--set=layout.dp=2"}, {"--set=layout.pp=2"}),
                    "Rank 1 on node-b: Its job differs");
    const ProgramResult alone = start("node-a", 0, {"--set=layout.dp=2", "--set=train.timeout_s=2"})->wait();
    QCOMPARE(alone.status, 1);
    VERIFY_CONTAINS(alone.err, "Rank 1 did not reach node-a:29500");
  }

  void anEvictedWorkerAsksToBeStartedAgain() {
    const fs::path saved = cluster_->shared() / "evicted";
    const auto worker = cluster_->start(
        "node-a", {"env", "RANK=0", "WORLD_SIZE=1", "sh", "-c", "echo $$ >keeper; exec \"$@\"", "sh",
                   "weft-worker", job_, "--continue", "--set", kEndless, "--set=checkpoint.every=1",
                   "--set=checkpoint.dir=" + saved.string()});
    QVERIFY(eventually([&] { return fs::exists(saved / "latest"); }));
    VERIFY_SUCCESS(cluster_->run("node-a", {"sh", "-c", "kill $(cat keeper)"}));
    QCOMPARE(worker->wait().status, 75);
  }

  void aRequestToTheAttemptThatFailedReachesItsRestart_data() {
    QTest::addColumn<JobRequest>("request");
    QTest::newRow("stop") << JobRequest::Stop;
    QTest::newRow("kill") << JobRequest::Kill;
  }
  void aRequestToTheAttemptThatFailedReachesItsRestart() {
    QFETCH(JobRequest, request);
    const JobFolder first(newRun() + ".job"), second(first.path().string() + "-restart1");
    const auto worker =
        cluster_->start("node-a", {"env", "RANK=0", "WORLD_SIZE=1", "weft-worker", job_, "--set", kEndless,
                                   "--set=faults.restarts=1", "--folder", first.path()});
    QVERIFY(eventually([&] { return first.description().has_value(); }));
    const std::string run = newRun();
    const AttachSession viewer(
        {.target = parseAttachTarget("ssh://node-a" + first.path().string()), .runFile = run});
    QVERIFY(eventually([&] { return viewer.status().job.nextStep > 0; }));
    QCOMPARE(signalRank("node-a", run, "-KILL", 0), "");
    QVERIFY(eventually([&] { return !second.nodes().empty(); }));
    const fs::path spools = first.spoolFolders("node-a").at(0);
    requestOfRanks(spools, JobRequest::Relaunch);
    const AttachSession next(
        {.target = parseAttachTarget("ssh://node-a" + second.path().string()), .runFile = newRun()});
    QVERIFY(eventually([&] { return next.status().job.nextStep > 20 || next.status().job.ended(); }));
    QVERIFY(!isRequested(second.spoolFolders("node-a").at(0), JobRequest::Stop));
    requestOfRanks(spools, request, /*sameMachine=*/false);
    VERIFY_SUCCESS(worker->wait());
    const JobEnding ending = second.ending().value();
    QVERIFY(ending.state == RunState::Stopped);
    QCOMPARE(ending.message == "Killed on request", request == JobRequest::Kill);
  }

  void aJobOutlivesTheTerminalAndCanBeKilled() {
    const std::string run = newRun();
    RunningProgram program(builtProgram("weft"),
                           {"train", job_, "--set", kEndless, "--hosts=node-a", "-o", run});
    QVERIFY(eventually([&] {
      return runWeft({"query", run, "SELECT 'begun' FROM steps"}).out.contains("begun\nbegun\nbegun");
    }));
    ::kill(-program.pid(), SIGHUP);
    const ProgramResult result = program.wait();
    VERIFY_SUCCESS(result);
    const QString target = result.err.section("weft attach ", -1).section(" -o", 0, 0);
    AttachSession viewer({.target = parseAttachTarget(target.toStdString()), .runFile = newRun()});
    const double left = queryNumbers(run, "SELECT count(*) FROM steps").at(0);
    QVERIFY(eventually([&] { return static_cast<double>(viewer.status().job.nextStep) > left + 10; }));
    viewer.kill();
    QVERIFY(viewer.waitFor(120s) && viewer.status().job.killed);
  }

  void thePreflightNamesTheHostAndTheFault() {
    const auto refusal = [&](const Words& words, int status) {
      const std::string run = newRun();
      const ProgramResult result = train(words + Words{"-o", run});
      return result.status == status && !fs::exists(run) ? result.err
                                                         : "status " + QString::number(result.status);
    };
    fs::copy(fs::path(job_).parent_path(), cluster_->diskOf("node-a") / "home/half",
             fs::copy_options::recursive | fs::copy_options::skip_symlinks);
    const QString missing = refusal({kBothHosts, "--remote-dir=half"}, 2);
    VERIFY_CONTAINS(missing, "On node-b: ");
    VERIFY_CONTAINS(missing, "home/half/");

    const fs::path other = cluster_->shared() / "other-weft";
    writeFile(other, "#!/bin/sh\nprintf '\\n\\002weft-node 14\\n7:version3:9.9'; read -r x\n");
    fs::permissions(other, fs::perms::owner_all);
    VERIFY_CONTAINS(refusal({kBothHosts, "--remote-program", other}, 2), "node-a has Weft 9.9");
    writeFile(other, "#!/bin/sh\necho weft-worker 9.9\n");
    VERIFY_CONTAINS(refusal({kBothHosts, "--worker", other}, 2), "is weft-worker 9.9, but weft is");
    VERIFY_CONTAINS(refusal({kBothHosts, "--remote-program=/no/weft"}, 1), "There is no /no/weft there");
    VERIFY_CONTAINS(refusal({"--hosts=node-a,node-b:2222"}, 1), "Cannot reach Weft on node-b:2222");
    VERIFY_CONTAINS(refusal({kBothHosts, "--rendezvous=login"}, 1),
                    "On node-b: The first host cannot be reached");
    startSlurm();
    for (const char* launcher : {"--launcher=sbatch", "--launcher=srun"})
      VERIFY_CONTAINS(
          train({launcher, "--hosts=login", "--launcher-option=--partition=none", "-o", newRun()}).err,
          "nvalid partition");
  }

  void aFaultyRankIsNamedAndTheJobStartsAgain_data() {
    QTest::addColumn<QString>("fault");
    QTest::addColumn<QString>("blame");
    QTest::addColumn<int>("ranks");
    QTest::newRow("killed") << "-KILL" << "rank 1 on node-b was killed by signal 9" << 2;
    QTest::newRow("hung") << "-STOP" << "rank 1 on node-b stopped answering" << 2;
    QTest::newRow("host lost") << "" << "rank 1 on node-b was lost" << 1;  // Last, as it is lost for good.
  }
  void aFaultyRankIsNamedAndTheJobStartsAgain() {
    QFETCH(QString, fault);
    QFETCH(QString, blame);
    QFETCH(int, ranks);
    if (fault != "-KILL") {
      ONLY_IN_FULL_TESTS;
    }
    const std::string run = newRun();
    const auto session =
        launch({.hosts = {"node-a", "node-b"}},
               {kEndless, "faults.restarts=1", "checkpoint.every=2", "checkpoint.dir=" + run + ".saved",
                fault == "-KILL" ? "faults.give_up_s=0" : "faults.give_up_s=15"},
               run);
    QVERIFY(eventually([&] { return session->status().checkpointStep >= 2 || session->status().ended(); }));
    if (fault.isEmpty()) {
      cluster_->powerOff("node-b");
      std::erase(hostsOn_, "node-b");
    } else {
      QCOMPARE(signalRank("node-b", run, qPrintable(fault)), "");
    }
    QVERIFY(eventually([&] { return !session->status().earlierRuns.empty() || session->status().ended(); }));
    const SessionStatus restarted = session->status();
    QVERIFY2(restarted.earlierRuns.size() == 1, restarted.error.c_str());
    VERIFY_CONTAINS(restarted.earlierRuns[0].error, blame.toStdString());
    QCOMPARE(restarted.ranks, ranks);
    QVERIFY(restarted.restartChanges == (ranks == 1 ? Words{"layout.dp=1"} : Words{}));
    QVERIFY(restarted.firstStep >= 2 && restarted.firstStep <= restarted.earlierRuns[0].nextStep);
    QVERIFY(reaches(*session, restarted.firstStep + 2));
    session->requestStop();
    QVERIFY(session->waitFor(120s) && session->status().state == SessionState::Stopped);

    // One rank on this machine, from the same checkpoint.
    const std::string local = newRun(), sql = "SELECT loss FROM steps ORDER BY step LIMIT 1";
    const QString resumed =
        queryRun(restarted.runFile, "SELECT value FROM metadata WHERE key = 'resumed_from'")
            .at(0)["value"]
            .toString();
    VERIFY_SUCCESS(runWeft({"train", job_, "--resume", resumed.toStdString(),
                            "--set=train.steps=" + std::to_string(restarted.firstStep + 1), "-o", local}));
    QVERIFY(std::abs(queryNumbers(restarted.runFile, sql).at(0) / queryNumbers(local, sql).at(0) - 1) <=
            1e-4);
  }

private:
  /// Puts the wheel's own torchrun on the hosts' PATH.
  bool installTorchrun() const {
    const ProgramResult python = RunningProgram(WEFT_SOURCE_DIR "/tests/reference/python",
                                                {"-c",
                                                 "import os, shlex, sys; print(shlex.join(['PYTHONPATH=' + "
                                                 "os.environ['PYTHONPATH'], sys.executable]))"})
                                     .wait();
    const fs::path program = cluster_->shared() / "bin/torchrun";
    fs::create_directories(program.parent_path());
    writeFile(program, "#!/bin/sh\nexec env " + python.out.trimmed().toStdString() +
                           " -m torch.distributed.run \"$@\"\n");
    fs::permissions(program, fs::perms::owner_all);
    return python.status == 0;
  }
};

}  // namespace weft

QTEST_GUILESS_MAIN(weft::LaunchTest)
#include "launch_test.moc"

#include "profiler/session/attach/control_message.h"
#include "profiler/session/attach/messages.h"
#include "tests/profiler/attach/attaching.h"

using namespace weft;
using namespace std::chrono_literals;
namespace fs = std::filesystem;

namespace {

std::string replyNumber(const AttachSession& session, int number) {
  eventually([&] { return session.status().replies >= number || session.status().job.ended(); });
  return session.status().reply + session.status().job.error;
}

bool hasSteps(const std::string& run) {
  return eventually([&] {
    try {
      return !RunReader(run).steps().empty();
    } catch (const std::invalid_argument&) {
      return false;
    }
  });
}

std::vector<std::string> endlessTraining(const TinyJob& job, const std::string& run) {
  return {"train",    job.file(),
          "-o",       run,
          "--set",    "layout.dp=2",
          "--set",    "train.steps=100000",
          "--worker", testProgram("stand-in-worker")};
}

}  // namespace

class AttachControlTest : public QObject {
  Q_OBJECT
private slots:
  void readsTargets() {
    const std::vector<std::pair<std::string, AttachTarget>> cases{
        {"ssh://me@login:2222/scratch/my job", {{"me@login", 2222}, "/scratch/my job"}},
        {"ssh://login/~/a%20b", {{"login"}, "~/a%20b"}},
        {"ssh://[::1]:22/slurm:7", {{"::1", 22}, "", "7"}},
        {"ssh://login", {{"login"}}},
        {"slurm:81234", {{}, "", "81234"}},
        {"runs/a", {{}, "runs/a"}}};
    for (const auto& [text, target] : cases) {
      QVERIFY2(parseAttachTarget(text) == target, text.c_str());
      QCOMPARE(toString(target), text);
    }
    QCOMPARE(parseAttachTarget("81234").slurmJob, "81234");
    for (const char* bad : {"ssh://", "ssh://-oProxyCommand=x/a", "ssh://me@-v/a", "ssh://a b/c",
                            "ssh://$(a)/b", "ssh://a:99999/b", "slurm:x", "http://a/b"})
      QVERIFY2(!refusalOf([=] { parseAttachTarget(bad); }).empty(), bad);
  }

  void wordsReachARemoteCommandUnchanged() {
    const Sandbox box;
    writeFile(box.bin / "login", "");
    const std::vector<std::string> words{"a b",   "",           "it's", "$HOME `id` \"é\"",
                                         "\\n!*", "two\nlines", "~",    "-x;y&"};
    std::vector<std::string> command{"printf", "%s|"};
    std::string expected;
    for (const std::string& word : words) expected += command.emplace_back(word) + '|';
    QCOMPARE(runOn({"login"}, command).output, expected);
    const std::string much(3'000'000, 'x');
    QVERIFY(runOn({"login"}, {"cat"}, {.input = much}).output == much);
    QCOMPARE(runOn({"nowhere"}, {"true"}).status, 255);
    QVERIFY(runOn({}, {"sleep", "100"}, {.timeout = 50ms}).timedOut);
  }

  void refusesEveryMessageThatIsCutShort() {
    const wire::NodeNews news{
        .nowNs = 1 << 30, .spools = {{.host = "a", .records = std::string(999, 'r')}}, .more = true};
    const std::string whole = wire::Frame::of(1, news).unpacked();
    QCOMPARE(wire::Frame::of(1, news).as<wire::NodeNews>()->spools.at(0).records, news.spools[0].records);
    for (std::size_t size = 0; size < whole.size(); ++size) {
      const wire::Frame cut{wire::NodeNews::kType, 1, 0, whole.substr(0, size)};
      QVERIFY_THROWS_EXCEPTION(std::runtime_error, cut.as<wire::NodeNews>());
    }
  }

  void everyRequestArrivesAndAnOlderAgentTakesARelaunchAsAStop() {
    const auto sent = [](JobRequest request) {
      return wire::Frame::of(1, controlFor(request)).as<wire::Control>().value_or(wire::Control{-1});
    };
    for (const JobRequest request :
         {JobRequest::Checkpoint, JobRequest::Stop, JobRequest::Kill, JobRequest::Relaunch})
      QCOMPARE(requestIn(sent(request)), request);
    QCOMPARE(sent(JobRequest::Relaunch).request, 1);
  }

  void saysWhatIsWrong() {
    const Sandbox box;
    const GeneratedJob generated(box / "job", {});
    writeFile(box.bin / "login", "");
    writeFile(box.bin / "old", "echo 'weft-agent, protocol 0'; exit");
    const std::string noPath = "PATH=/bin:/usr/bin HOME=/nonexistent\n";
    writeFile(box.bin / "twin", noPath);  // It has Weft where this machine has.
    writeFile(box.bin / "bare", noPath + R"sh(set -- "$1" "$2" "${3%/weft*}/absent${3##*/weft}")sh");
    fs::create_directory(box / "bad");
    writeFile(box / "bad/job.json", "{\"format\": 1, \"kind\": \"training\", \"ranks\": -4}");
    const std::string run = box / "a.weft", job = box / "job";
    const std::vector<std::tuple<std::vector<std::string>, int, std::string>> cases{
        {{"ssh://nowhere/a"}, 1, "No route to host"},
        {{"ssh://old/a"}, 1, "same version"},
        {{"ssh://bare/a"}, 1, "--remote-program"},
        {{"ssh://login/no/such"}, 2, "There is no folder '/no/such'"},
        {{"ssh://login"}, 2, "No jobs are running"},
        {{"ssh://twin"}, 2, "No jobs are running"},
        {{"login:/jobs"}, 2, "write ssh://HOST/PATH"},
        {{box / "bad"}, 2, "no job has -4 ranks"},
        {{"slurm:5"}, 2, "Cannot ask Slurm"},
        {{job, "--ranks", "3-1"}, 2, "does not name ranks"},
        {{job, "--ranks", "2"}, 2, "no rank 2"},
        {{job, "--steps", "soon"}, 2, "which steps"}};
    for (auto [arguments, status, words] : cases) {
      arguments.insert(arguments.begin(), {"attach", "-o", run});
      const ProgramResult result = runWeft(arguments);
      VERIFY_CONTAINS(result.err, words);
      QCOMPARE(result.status, status);
      QVERIFY(!fs::exists(run));
    }
  }

  void asksForNoPasswordAgainOnceRefused() {
    const Sandbox box;
    writeFile(box.bin / "login", "");
    GeneratedJob generated(box / "job", {});
    generated.play(2);
    const AttachSession session(box.optionsFor(box / "job", "login"));
    QVERIFY(reaches(session, 2));
    writeFile(box.bin / "login", "echo 'me@login: Permission denied (password).' >&2; exit 255");
    kill(agentsBelow(getpid()).at(0), SIGKILL);
    VERIFY_CONTAINS(endOf(session).job.error, "Permission denied");
    QVERIFY(box.run().info().state == RunState::Stopped);
    QCOMPARE(box.run().steps().size(), 2U);
  }

  void followsAndStopsALocalJob() {
    const Sandbox box;
    const TinyJob job;
    const std::string own = box / "own.weft", attached = box / "attached.weft";
    RunningProgram training(builtProgram("weft"), endlessTraining(job, own));
    QVERIFY(hasSteps(own));
    VERIFY_CONTAINS(runWeft({"attach"}).out, "running");
    {
      RunningProgram leaving(builtProgram("weft"), {"attach", own, "-o", box / "left.weft"});
      QVERIFY(hasSteps(box / "left.weft"));
      kill(-leaving.pid(), SIGINT);
      const ProgramResult left = leaving.wait();
      QCOMPARE(left.status, 0);
      VERIFY_CONTAINS(left.out, "Detached after step");
    }
    RunningProgram viewer(builtProgram("weft"), {"attach", own, "-o", attached});
    QVERIFY(hasSteps(attached));
    VERIFY_CONTAINS(runWeft({"attach", own, "--checkpoint"}).err, "no checkpoint.dir");
    // The job must not wait for its viewer, and must not take its last records away either.
    kill(-viewer.pid(), SIGSTOP);
    const ProgramResult stopping = runWeft({"attach", own, "--stop"});
    QCOMPARE(stopping.status, 0);
    VERIFY_CONTAINS(stopping.out, "its weights are not saved");
    VERIFY_CONTAINS(training.wait().out, "Stopped after");
    kill(-viewer.pid(), SIGCONT);
    VERIFY_CONTAINS(viewer.wait().out, "Stopped after");
    for (const char* sql : {"SELECT * FROM steps", "SELECT rank, start_ns, dur_ns FROM spans ORDER BY 1, 2",
                            "SELECT rank, message FROM logs WHERE rank >= 0 ORDER BY 1, 2"})
      QVERIFY2(RunReader(own).query(sql).rows == box.run().query(sql).rows, sql);
    QVERIFY(box.temporary.leftovers().empty());
  }

  void aJobThatIsKilledOnRequestDoesNotRestart() {
    const Sandbox box;
    const TinyJob job;
    std::vector<std::string> arguments = endlessTraining(job, box / "own.weft");
    arguments.insert(arguments.end(),
                     {"--set", "faults.restarts=2", "--set", "checkpoint.dir=" + job.path("saved")});
    RunningProgram training(builtProgram("weft"), arguments);
    QVERIFY(hasSteps(box / "own.weft"));
    QCOMPARE(runWeft({"attach", box / "own.weft", "--kill"}).status, 0);
    VERIFY_CONTAINS(training.wait().err, "Killed after");
  }

  void trainsOnWithoutRoomForASpool() {
    const Sandbox box;
    const TinyJob job;
    writeScript(box.bin / "worker",
                fmt::format("case \"$*\" in *'--rank 1'*) trap '' XFSZ; ulimit -f 8;; esac\nexec {} \"$@\"",
                            shellQuoted(testProgram("stand-in-worker"))));
    const ProgramResult result = runWeft({"train", job.file(), "-o", box / "attached.weft", "--set",
                                          "layout.dp=2", "--worker", box.bin / "worker"});
    VERIFY_CONTAINS(result.err, "Rank 1 is not recorded");
    QCOMPARE(result.status, 0);
    QCOMPARE(box.run().steps().size(), 5U);
  }

  void checkpointsAndRelaunches() {
    const Sandbox box;
    const TinyJob tiny;
    writeFile(box.bin / "login", "");
    writeScript(box.bin / "submit", fmt::format("printf '%s\\n' \"$@\" >>{}\necho Submitted\necho /jobs/next",
                                                shellQuoted((box / "submitted").string())));
    GeneratedJob generated(box / "job", {},
                           {.resolvedJob = toToml(tiny.source().resolve()),
                            .program = builtProgram("weft"),
                            .relaunch = {box.bin / "submit"},
                            .checkpointDir = "/saved"});
    std::atomic<bool> stop = false, checkpoint = false;
    const JobMember first(generated.spools[0], 0, &stop, &checkpoint);
    generated.play(2);
    AttachSession session(box.optionsFor(box / "job", "login"));
    session.requestCheckpoint();
    QVERIFY(eventually([&] { return checkpoint.load(); }));
    session.relaunch({"layout.tp=3"});
    VERIFY_CONTAINS(replyNumber(session, 2), "layout.tp");
    QVERIFY(session.status().replyIsError && !stop);

    session.relaunch({"layout.dp=2"});
    QVERIFY(eventually([&] { return stop.load(); }));
    generated.ranks[0]->checkpointSaved(2, "/saved/step 2");
    generated.folder.end({RunState::Stopped});
    QCOMPARE(toString(endOf(session).successor.value()), "ssh://login/jobs/next");
    QCOMPARE(readFile(box / "submitted"),
             generated.folder.jobFile().string() + "\n--set=layout.dp=2\n--resume=/saved/step 2\n");
    QCOMPARE(generated.folder.ending().value().successor, "/jobs/next");
  }

  void aRequestFollowsAJobThroughItsRestarts() {
    const Sandbox box;
    const GeneratedJob first(box / "job", {}, {});
    GeneratedJob second(box / "job-restart1", {}, {});
    first.folder.end({.state = RunState::Failed, .successor = second.folder.path()});
    std::atomic<bool> stop = false;
    const JobMember member(second.spools[0], 0, &stop, nullptr);
    second.play(1);
    QCOMPARE(runWeft({"attach", box / "job", "--stop"}).status, 0);
    QVERIFY(eventually([&] { return stop.load(); }));
  }

  void onlyTheOwnerControlsAJob() {
    if (geteuid() != 0) QSKIP("Only root can give the job's folder to another user.");
    constexpr uid_t kNobody = 65534;
    const Sandbox box;
    GeneratedJob generated(box / "job", {}, {.checkpointDir = "/saved"});
    QCOMPARE(fs::status(box / "job").permissions(), fs::perms::owner_all);
    generated.play(1);
    requestOfRanks(generated.spools[0], JobRequest::Stop);
    QVERIFY(isRequested(generated.spools[0], JobRequest::Stop));
    for (const fs::path& path : {box / "job", generated.spools[0], generated.spools[0] / "stop"})
      QCOMPARE(chown(path.c_str(), kNobody, kNobody), 0);
    QVERIFY(!isRequested(generated.spools[0], JobRequest::Stop));
    QVERIFY_THROWS_EXCEPTION(std::runtime_error, requestOfRanks(generated.spools[0], JobRequest::Kill));
    AttachSession session(box.optionsFor(box / "job"));
    session.kill();
    VERIFY_CONTAINS(replyNumber(session, 1), "Only the job's owner");
    QVERIFY(reaches(session, 1) && !exists(generated.spools[0] / "kill"));
  }

  void waitsInSlurmsQueueAndCancels() {
    const Sandbox box;
    const std::string state = shellQuoted((box / "state").string());
    writeScript(box.bin / "squeue", "echo \"42|$(cat " + state + ")||Resources\"");
    writeScript(box.bin / "scancel", "[ \"$2\" = 42 ] && echo CANCELLED >" + state);
    writeFile(box / "state", "PENDING");
    AttachSession session({.target = parseAttachTarget("42"), .runFile = box / "attached.weft"});
    QVERIFY(
        eventually([&] { return session.status().job.activity == "Slurm job 42 is PENDING (Resources)"; }));
    JobFolder(jobsHome() / "queued")
        .create({.run = {.ranks = 2}, .totalSteps = 5, .launcher = "slurm", .slurmJob = "42"});
    QVERIFY(eventually([&] { return session.status().queue == "PENDING (Resources)"; }));
    QCOMPARE(listJobs({}).at(0).state, "queued");
    session.requestStop();
    QCOMPARE(endOf(session).job.state, SessionState::Stopped);
    QCOMPARE(readFile(box / "state"), "CANCELLED\n");
  }

  void capturesAProgramUnderRecord() {
    const Sandbox box;
    writeScript(box.bin / "squeue", "echo '9|RUNNING||None'");
    const std::string own = box / "own.weft";
    RunningProgram recording("/usr/bin/env", {"SLURM_JOB_ID=9", builtProgram("weft"), "record", "-o", own,
                                              "--", testProgram("recorded-program"), "forever"});
    AttachSession session({.target = parseAttachTarget("slurm:9"), .runFile = box / "attached.weft"});
    const auto hasForwards = [&](int count) {
      return eventually([&] {
        return session.status().job.hasRunFile &&
               numberFrom(box.run(), "SELECT count(*) FROM spans WHERE name = 'forward'") == count;
      });
    };
    QVERIFY(hasForwards(1));
    kill(agentsBelow(getpid()).at(0), SIGKILL);
    session.captureNext(4);
    QVERIFY(hasForwards(5));
    session.requestStop();
    VERIFY_CONTAINS(replyNumber(session, 2), "only records");
    kill(recording.pid(), SIGTERM);
    recording.wait();
    QCOMPARE(endOf(session).kind, JobKind::Recording);
    const char* sql = "SELECT rank, name, start_ns, dur_ns, step FROM spans ORDER BY 3, 2";
    QVERIFY(RunReader(own).query(sql).rows == box.run().query(sql).rows);
    QVERIFY(entriesOf(jobsHome()).empty() && box.temporary.leftovers().empty());
  }
};

QTEST_GUILESS_MAIN(AttachControlTest)
#include "attach_control_test.moc"

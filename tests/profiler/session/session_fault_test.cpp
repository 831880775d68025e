#include <unistd.h>

#include <QTest>
#include <thread>

#include "profiler/session/session.h"
#include "storage/run/run_reader.h"
#include "tests/support/programs.h"
#include "tests/support/scratch_root.h"
#include "tests/support/tiny_job.h"

using namespace weft;
using namespace std::chrono_literals;
namespace fs = std::filesystem;

/// Sessions whose workers are stand-ins, so that each fault comes exactly when and where it should.
class SessionFaultTest : public QObject {
  Q_OBJECT
  ScratchRoot scratch_;
  TinyJob job_;

  SessionOptions options() const {
    return {.runFile = job_.path("run.weft"),
            .workers = {.program = programBesideThisOne("stand-in-worker")}};
  }
  RunReader run() const { return RunReader(options().runFile); }

private slots:
  void cleanup() {
    qunsetenv("WEFT_PLANTED_FAULT");
    fs::remove(options().runFile);
    QVERIFY(childrenOf(::getpid()).empty());
    QVERIFY(scratch_.leftovers().empty());
  }

  void recordsTheJobAndTheWorkersOutput() {
    SessionOptions named = options();
    named.label = "a label";
    named.parentRun = "/runs/parent.weft";
    const JobSource source = job_.source({"layout.dp=2"});
    const SessionStatus status = Session(source, named).wait();
    QVERIFY2(status.state == SessionState::Finished, status.error.c_str());
    QCOMPARE(status.nextStep, 5);

    const RunInfo info = run().info();
    QVERIFY(info.state == RunState::Finished);
    QCOMPARE(info.jobText, readFile(job_.file()));
    QCOMPARE(info.overrides, source.overrides);
    QCOMPARE(info.label, "a label");
    QCOMPARE(info.parent, "/runs/parent.weft");
    QVERIFY(info.versions.contains("weft"));
    QVERIFY(parseJob(run().metadata().at("resolved_job"), "/elsewhere/job.toml") == source.resolve());
    for (const std::string stream : {"stdout", "stderr"})
      QCOMPARE(std::ranges::count_if(
                   run().logs(),
                   [&](const LogRow& log) { return log.rank == 1 && log.message == stream + " of rank 1"; }),
               1);
  }

  void namesTheRankThatFailedFirst_data() {
    QTest::addColumn<QString>("words");
    QTest::newRow("kill") << "killed by signal 9";
    QTest::newRow("segv") << "killed by signal 11";
    QTest::newRow("abort") << "last words";
    QTest::newRow("victims-abort") << "killed by signal 11";
    QTest::newRow("error") << "the planted error";
    QTest::newRow("bad-input") << "the planted bad input";
    QTest::newRow("exit") << "exited with status 9";
    QTest::newRow("hang") << "stopped answering";
  }
  void namesTheRankThatFailedFirst() {
    QFETCH(QString, words);
    const std::string fault = QTest::currentDataTag();
    qputenv("WEFT_PLANTED_FAULT", fault.c_str());
    const SessionStatus status = Session(job_.source({"layout.dp=4"}), options()).wait();
    QCOMPARE(status.state, fault == "bad-input" ? SessionState::Refused : SessionState::Failed);
    QCOMPARE(status.failedRank, 1);
    for (const std::string& part : {words.toStdString(), {"rank 1 "}, {"backward"}, {"step 3"}})
      VERIFY_CONTAINS(status.error, part);
    QVERIFY(run().info().state == RunState::Failed);
    QCOMPARE(run().info().message, status.error);
    QCOMPARE(run().steps().size(), 3);
  }

  void killEndsAJobThatWillNotStop() {
    qputenv("WEFT_PLANTED_FAULT", "everyone-hangs");
    Session session(job_.source({"layout.dp=2"}), options());
    QVERIFY(eventually([&] { return session.status().nextStep == 3; }));
    QVERIFY(run().info().state == RunState::Running);
    session.kill();
    QVERIFY(session.wait().killed);
    QVERIFY(run().info().state == RunState::Stopped);
    QCOMPARE(run().steps().size(), 3);
  }

  void workersOutliveTheThreadThatMadeTheSession() {
    std::unique_ptr<Session> session;
    std::thread([&] {
      session = std::make_unique<Session>(job_.source({"train.steps=100"}), options());
      eventually([&] { return session->status().nextStep > 0; });
    }).join();
    QCOMPARE(session->wait().state, SessionState::Finished);
  }

  void destructionKillsTheJob() {
    {
      const Session session(job_.source({"train.steps=1000000"}), options());
      QVERIFY(eventually([&] { return session.status().nextStep > 0; }));
    }
    QVERIFY(run().info().state == RunState::Stopped);
  }

  void aProgramThatIsNoWorkerFails_data() {
    QTest::addColumn<QString>("content");
    QTest::addColumn<QString>("words");
    QTest::newRow("does nothing") << "#!/bin/sh\n" << "recorded only 0 of 5 steps";
    QTest::newRow("cannot load") << "#!/bin/sh\necho libtorch.so is missing >&2\nexit 127\n"
                                 << "libtorch.so is missing";
    QTest::newRow("not a program") << "text" << "Cannot start";
  }
  void aProgramThatIsNoWorkerFails() {
    QFETCH(QString, content);
    QFETCH(QString, words);
    SessionOptions odd = options();
    odd.workers.program = job_.path("program");
    writeFile(odd.workers.program, content.toStdString());
    fs::permissions(odd.workers.program, fs::perms::owner_all);
    const SessionStatus status = Session(job_.source(), odd).wait();
    QCOMPARE(status.state, SessionState::Failed);
    VERIFY_CONTAINS(status.error, words.toStdString());
    QVERIFY(run().info().state == RunState::Failed);
  }

  void refusesBadInputBeforeWritingAnything_data() {
    QTest::addColumn<QString>("change");
    QTest::addColumn<QString>("words");
    QTest::newRow("key") << "layout.ppp=2" << "layout.ppp";
    QTest::newRow("layout") << "layout.dp=3" << "layout.dp";
    QTest::newRow("data") << "data.sources.text.path=absent.jsonl" << "absent.jsonl";
    QTest::newRow("checkpoint folder")
        << QString::fromStdString("checkpoint.dir=" + job_.path("text.jsonl/saved")) << "checkpoint.dir";
  }
  void refusesBadInputBeforeWritingAnything() {
    QFETCH(QString, change);
    QFETCH(QString, words);
    SessionOptions replacing = options();
    replacing.overwrite = true;
    writeFile(replacing.runFile, "precious");
    const SessionStatus status = Session(job_.source({change.toStdString()}), replacing).wait();
    QCOMPARE(status.state, SessionState::Refused);
    VERIFY_CONTAINS(status.error, words.toStdString());
    QCOMPARE(readFile(replacing.runFile), "precious");
  }

  void replacesARunFileOnlyWhenTold() {
    SessionOptions chosen = options();
    writeFile(chosen.runFile, "precious");
    QCOMPARE(Session(job_.source(), chosen).wait().state, SessionState::Refused);
    QCOMPARE(readFile(chosen.runFile), "precious");
    chosen.overwrite = true;
    QCOMPARE(Session(job_.source(), chosen).wait().state, SessionState::Finished);
    QCOMPARE(run().steps().size(), 5);
    for (const char* notARunFile : {"job.toml", "media"}) {
      chosen.runFile = job_.path(notARunFile);
      QCOMPARE(Session(job_.source(), chosen).wait().state, SessionState::Refused);
    }
  }
};

QTEST_GUILESS_MAIN(SessionFaultTest)
#include "session_fault_test.moc"

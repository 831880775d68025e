#include <QTest>
#include <csignal>
#include <fstream>

#include "profiler/session/blame.h"
#include "profiler/session/output_tail.h"
#include "profiler/session/temporary_folder.h"
#include "tests/support/scratch_root.h"
#include "tests/support/tiny_job.h"

using namespace weft;
namespace fs = std::filesystem;

class SessionPartsTest : public QObject {
  Q_OBJECT
  using Exits = std::vector<WorkerExit>;
  using Lines = std::vector<std::string>;
  ScratchRoot scratch_;

private slots:
  void blamesTheCulprit_data() {
    QTest::addColumn<Exits>("exits");
    QTest::addColumn<int>("rank");
    const int lost = static_cast<int>(WorkerStatus::LostPeer),
              stopped = static_cast<int>(WorkerStatus::Stopped);
    QTest::newRow("all well") << Exits{{0, 0}, {1, stopped}, {2, 0}} << -1;
    QTest::newRow("victims first") << Exits{{0, lost}, {1, lost}, {2, 1}} << 2;
    QTest::newRow("the earlier of two") << Exits{{2, 1}, {0, 1}} << 2;
    QTest::newRow("a kill before an abort") << Exits{{0, 0, SIGABRT}, {1, 0, SIGKILL}} << 1;
    QTest::newRow("an abort before victims") << Exits{{0, lost}, {2, 0, SIGABRT}} << 2;
    QTest::newRow("the one still running") << Exits{{0, lost}, {2, lost}} << 1;
    QTest::newRow("only victims") << Exits{{1, lost}, {0, lost}, {2, lost}} << 1;
  }
  void blamesTheCulprit() {
    QFETCH(Exits, exits);
    QFETCH(int, rank);
    QCOMPARE(findCulprit(exits, 3).value_or(Blame{-1}).rank, rank);
  }

  void workerArgumentsSurviveTheCommandLine() {
    const WorkerArguments full{"a b.toml", 12, "--rank", "s", "é", "g"}, least{"j", 0, "r", "s"};
    QVERIFY(parseWorkerArguments(toWords(full)) == full);
    QVERIFY(parseWorkerArguments(toWords(least)) == least);
    for (const Lines& bad :
         {Lines{"--rank", "-1"}, Lines{"--rank", "1x"}, Lines{"--what", "1"}, Lines{"--job"}}) {
      Lines words = toWords(least);
      words.insert(words.end(), bad.begin(), bad.end());
      QVERIFY_THROWS_EXCEPTION(std::invalid_argument, parseWorkerArguments(words));
    }
    QVERIFY_THROWS_EXCEPTION(std::invalid_argument, parseWorkerArguments({}));
  }

  void tailGivesEachLineOnce() {
    const TemporaryFolder folder;
    OutputTail tail(folder.path() / "log");
    QCOMPARE(tail.takeLines(false), Lines{});
    std::ofstream out(folder.path() / "log");
    out << "one\r\n\ntw" << std::flush;
    QCOMPARE(tail.takeLines(false), Lines{"one"});
    out << "o\n" << std::string(10000, 'x') << std::flush;
    QCOMPARE(tail.takeLines(false), (Lines{"two", std::string(8192, 'x')}));
    QCOMPARE(tail.takeLines(true), Lines{std::string(10000 - 8192, 'x')});
    QCOMPARE(tail.lastLines().front(), "one");
  }

  void onlyAbandonedFoldersAreSwept() {
    const TemporaryFolder inUse;
    QCOMPARE(fs::status(inUse.path()).permissions(), fs::perms::owner_all);
    const fs::path root = inUse.path().parent_path(), abandoned = root / "weft-scratch.AAAAAA";
    const fs::path unrelated = root / "weft-scratch.notes", link = root / "weft-scratch.BBBBBB";
    fs::create_directories(abandoned / "spools");
    fs::create_directories(unrelated / "kept");
    fs::create_directory_symlink(unrelated, link);
    const fs::path shortLived = TemporaryFolder().path();
    QVERIFY(!fs::exists(shortLived) && !fs::exists(abandoned));
    QVERIFY(fs::exists(inUse.path()) && fs::exists(link / "kept"));
  }
};

QTEST_GUILESS_MAIN(SessionPartsTest)
#include "session_parts_test.moc"

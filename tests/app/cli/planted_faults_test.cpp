// Real jobs with one fault each. What they measure depends on the machine, so they need it to themselves.
#include <png.h>

#include <QJsonDocument>
#include <QJsonObject>
#include <QTest>
#include <csignal>
#include <thread>

#include "tests/support/programs.h"
#include "tests/support/scratch_root.h"
#include "tests/support/tiny_job.h"

using namespace weft;
using namespace std::chrono_literals;

namespace {

using Settings = std::vector<std::string>;
const TinyMix kTextOnly{.pictures = "0", .speech = "0"};

/// Large enough for compute to outweigh the transfers.
Settings withLargerModel(Settings settings) {
  settings.insert(settings.end(), {"model.llm.hidden=128", "model.llm.ffn=384", "train.seq_len=256"});
  return settings;
}

/// Trains, calls `meanwhile`, and gives the findings.
QJsonArray findingsOf(const TinyJob& job, const Settings& settings,
                      const std::function<void()>& meanwhile = {}) {
  std::vector<std::string> arguments{"train", job.file(),      "-o", job.path("run.weft"),
                                     "--set", "train.steps=15"};
  for (const std::string& setting : settings) arguments.insert(arguments.end(), {"--set", setting});
  RunningProgram training(builtProgram("weft"), arguments);
  if (meanwhile) meanwhile();
  if (const ProgramResult result = training.wait(); result.status != 0)
    throw std::runtime_error(result.err.toStdString());
  qInfo().noquote() << runWeft({"summary", job.path("run.weft")}).out;
  return QJsonDocument::fromJson(
             runWeft({"summary", job.path("run.weft"), "--json"}).out.toUtf8())["findings"]
      .toArray();
}

}  // namespace

class PlantedFaultsTest : public QObject {
  Q_OBJECT
  ScratchRoot root_;

private slots:
  void initTestCase() {
    if (!qEnvironmentVariableIsSet("WEFT_FULL_TESTS"))
      QSKIP("It needs a quiet machine; set WEFT_FULL_TESTS.");
  }

  void aHealthyRunRaisesNoAlarm() {
    QCOMPARE(findingsOf(TinyJob(kTextOnly), withLargerModel({"layout.dp=2"})), QJsonArray());
  }

  void namesASlowRank() {
    const TinyJob job(kTextOnly);
    const auto throttleRank1 = [&job] {
      pid_t worker = 0;
      QVERIFY(eventually([&] {
        const ProgramResult found = runWeft(
            {"query", job.path("run.weft"), "SELECT value FROM facts WHERE rank = 1 AND key = 'pid'"});
        worker = found.out.trimmed().section('\n', -1).toInt();
        return worker > 0;
      }));
      while (isRunning(worker)) {
        kill(worker, SIGSTOP);
        std::this_thread::sleep_for(5ms);
        kill(worker, SIGCONT);
        std::this_thread::sleep_for(5ms);
      }
    };
    const QJsonValue top = findingsOf(job, withLargerModel({"layout.dp=2"}), throttleRank1).at(0);
    QCOMPARE(top["kind"], "slow_rank");
    QCOMPARE(top["ranks"].toArray(), QJsonArray{1});
  }

  void namesASlowLoader() {
    const TinyJob job({.speech = "0", .text = "0"});
    png_image image{.version = PNG_IMAGE_VERSION, .width = 1500, .height = 1500, .format = PNG_FORMAT_RGB};
    const std::vector<png_byte> pixels(PNG_IMAGE_SIZE(image), 99);
    QVERIFY(png_image_write_to_file(&image, job.path("huge.png").c_str(), 0, pixels.data(), 0, nullptr) != 0);
    writeFile(job.path("pictures.jsonl"), "{\"text\": \"<image> Grey.\", \"images\": [\"huge.png\"]}");
    QCOMPARE(findingsOf(job, {"layout.dp=2", "model.llm.layers=1"}).at(0)["kind"], "data_loading");
  }

  void namesAnUnevenSplit() {
    const QJsonValue top =
        findingsOf(TinyJob(kTextOnly), withLargerModel({"layout.pp=2", "layout.stage_layers=[7,1]"})).at(0);
    QCOMPARE(top["kind"], "uneven_stages");
    QCOMPARE(top["set"].toArray(), QJsonArray{"layout.stage_layers=[4,4]"});
  }

  void namesUnbalancedLengths() {
    const TinyJob job(kTextOnly);
    std::string manifest;
    for (int line = 0; line < 200; ++line)
      manifest += "{\"text\": \"" + std::string(line % 40 == 0 ? 1000 : 20, 'a') + "\"}\n";
    writeFile(job.path("text.jsonl"), manifest);
    const QJsonValue top = findingsOf(job, {"layout.dp=2", "layout.balance=none", "train.seq_len=1024",
                                            "train.global_batch=4", "model.llm.hidden=64"})
                               .at(0);
    QCOMPARE(top["kind"], "imbalance");
    QCOMPARE(top["set"].toArray(), QJsonArray{"layout.balance=grouped"});
  }
};

QTEST_GUILESS_MAIN(PlantedFaultsTest)
#include "planted_faults_test.moc"

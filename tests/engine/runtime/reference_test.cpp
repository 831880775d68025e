#include <QJsonDocument>
#include <QJsonObject>
#include <QTest>

#include "engine/data/lanes.h"
#include "tests/engine/runtime/training_checks.h"

using namespace weft;

namespace {

constexpr int kSteps = 4;

template <typename Values>
QJsonArray arrayOf(const Values& values) {
  QJsonArray array;
  for (const auto value : values) array.append(value);
  return array;
}

QJsonObject describeSample(const Job& job, const Dataset& dataset, const SampleShape& sample) {
  QJsonArray media;
  for (const MediaSlot& slot : sample.media) {
    const EncoderConfig& encoder = job.encoders[slot.encoder];
    std::vector<std::byte> rows(slot.positions * inputRowBytes(encoder));
    dataset.decode(sample, slot, rows);
    media.append(QJsonObject{
        {"encoder", encoder.name.c_str()},
        {"offset", slot.offset},
        {"positions", slot.positions},
        {"grid_width", slot.gridWidth},
        {"rows",
         QString(QByteArray(reinterpret_cast<const char*>(rows.data()), std::ssize(rows)).toBase64())}});
  }
  const SampleText text = dataset.text(sample);
  return {{"ids", arrayOf(text.ids)}, {"labels", arrayOf(text.labels)}, {"media", media}};
}

/// Each step's samples, decoded.
std::string describeSteps(const Job& job) {
  const Dataset dataset(job);
  Lanes lanes(job, dataset);
  QJsonArray steps;
  for (int step = 0; step < kSteps; ++step) {
    QJsonArray samples;
    for (const auto& lane : lanes.next().lanes)
      for (const SampleShape& sample : lane) samples.append(describeSample(job, dataset, sample));
    steps.append(samples);
  }
  return QJsonDocument(steps).toJson(QJsonDocument::Compact).toStdString();
}

}  // namespace

/// One rank computes what `transformers` and a plain PyTorch loop do, sample by sample.
class ReferenceTest : public QObject {
  Q_OBJECT
private slots:
  void followsPyTorch_data() {
    QTest::addColumn<QString>("words");
    QTest::newRow("Llama") << "train.clip_norm=0.5";
    QTest::newRow("Mixtral")
        << "model.llm.experts=4 model.llm.balance_loss=0.5 model.llm.layers=2 train.clip_norm=0";
    QTest::newRow("tied, with more logits than fit at once")
        << "model.llm.tie_embeddings=true model.llm.vocab=200003 model.llm.layers=1 train.global_batch=3";
  }
  void followsPyTorch() {
    QFETCH(QString, words);
    // Step 1, whose gradients are compared, has all sources. Step 2 leaves both encoders unused.
    const TinyJob job({.pictures = "[[1, 1], [2, 0], [3, 1]]", .speech = "[[1, 1], [2, 0], [3, 1]]"});
    const JobSource source =
        job.source(settings("train.weight_decay=0.3 train.decay_steps=4 " + words.toStdString()))
            .with({"checkpoint.dir=" + job.path("saves")});
    VERIFY_NO_FAULTS(train(source.with({"train.steps=1"}), {.runFile = job.path("start.weft")}).error);
    const SessionOptions rest{.runFile = job.path("run.weft"),
                              .resume = job.path("saves"),
                              .firstGradients = job.path("gradients")};
    VERIFY_NO_FAULTS(train(source.with({"train.steps=" + std::to_string(kSteps)}), rest).error);
    writeFile(job.path("resolved.toml"), toToml(source.resolve()));
    writeFile(job.path("steps.json"), describeSteps(source.resolve()));

    const ProgramResult result =
        RunningProgram(WEFT_SOURCE_DIR "/tests/reference/python",
                       {WEFT_SOURCE_DIR "/tests/reference/follow_training.py", job.path("")})
            .wait();
    if (result.status == 77) QSKIP(qPrintable(result.out));
    QVERIFY2(result.status == 0, qPrintable(result.out + result.err));
    qInfo("%s", qPrintable(result.out));
  }
};

QTEST_GUILESS_MAIN(ReferenceTest)
#include "reference_test.moc"

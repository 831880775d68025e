#include <QJsonDocument>
#include <QJsonObject>
#include <QTest>

#include "tests/profiler/import/importing.h"

namespace weft {
namespace {

const std::filesystem::path kTraces = std::filesystem::path(WEFT_SOURCE_DIR) / "../shared/traces";

constexpr std::string_view kDeviceWork =
    "SELECT sum(category = 'kernel'), sum(dur_ns * (category = 'kernel')), sum(category = 'memcpy'), "
    "sum(category = 'memset') FROM spans WHERE rank = ";

QString joined(const QJsonValue& object, const QStringList& keys) {
  QStringList values;
  for (const QString& key : keys) values << QString::number(object[key].toInteger(-1));
  return values.join('|');
}

QString deviceWork(const QJsonValue& expected) {
  return joined(expected, {"kernel_count", "kernel_dur_sum_ns", "memcpy_count", "memset_count"});
}

class RealTracesTest : public QObject {
  Q_OBJECT
private slots:
  void initTestCase() {
    if (!std::filesystem::exists(kTraces)) QSKIP("There are no real traces in ../shared/traces.");
    sets_ = QJsonDocument::fromJson(QByteArray::fromStdString(bytesOf(kTraces / "expected.json")))["sets"]
                .toObject();
  }

  void importsKineto_data() {
    QTest::addColumn<QString>("set");
    for (const QString& set : sets_.keys())
      if (sets_.value(set)["format"] == "kineto") QTest::newRow(qPrintable(set)) << set;
  }
  void importsKineto() {
    QFETCH(QString, set);
    const Scratch scratch;
    const std::filesystem::path run = scratch / "run.weft";
    const ImportReport report = importTraces({kTraces / set.toStdString()}, run);
    const QJsonObject ranks = sets_.value(set)["ranks"].toObject();
    QCOMPARE(std::ssize(report.ranks), ranks.size());
    for (const QString& key : ranks.keys()) {
      const std::string rank = key.toStdString(), name = ranks[key]["file"].toString().toStdString();
      const QJsonValue exact = ranks[key]["exact"];
      const auto file = std::ranges::find(
          report.files, name, [](const ImportedFile& one) { return one.path.filename().string(); });
      QVERIFY(file != report.files.end());
      QCOMPARE(file->read, exact["event_count"].toInteger());
      QCOMPARE(file->stored, file->read);
      QCOMPARE(rowsOf(run, std::string(kDeviceWork) + rank), deviceWork(exact));
      QCOMPARE(rowsOf(run,
                      "SELECT count(*), coalesce(sum(dur_ns), 0) FROM spans WHERE category = 'kernel' AND "
                      "(name LIKE '%nccl%' OR name LIKE '%rccl%') AND rank = " +
                          rank),
               joined(exact, {"nccl_kernel_count", "nccl_kernel_dur_sum_ns"}));
      QCOMPARE(
          rowsOf(run, fmt::format("SELECT count(*) FROM spans WHERE rank = {0} AND category = 'kernel' AND "
                                  "correlation NOT IN (SELECT correlation FROM spans WHERE rank = {0} AND "
                                  "category IN ('cuda_runtime', 'cuda_driver'))",
                                  rank)),
          joined(exact, {"kernels_without_launch"}));
    }
    QCOMPARE(rowsOf(run, "SELECT count(*) FROM spans WHERE NOT json_valid(coalesce(args, '{}'))"), "0");
  }

  void importsNsight() {
    const Scratch scratch;
    const ImportedFile file = importTraces({kTraces / "nsys-2gpu"}, scratch / "run.weft").total();
    QCOMPARE(file.stored, file.read);
    QCOMPARE(
        rowsOf(scratch / "run.weft", "SELECT DISTINCT rank, device FROM tracks WHERE device >= 0 ORDER BY 1"),
        "0|0; 1|1");
    for (const char* rank : {"0", "1"})
      QCOMPARE(rowsOf(scratch / "run.weft", std::string(kDeviceWork) + rank),
               deviceWork(sets_.value("nsys-2gpu")["devices"][rank]));
  }

  void importsStragglerTimelines() {
    const QJsonObject jobs = sets_.value("straggler")["jobs"].toObject();
    QCOMPARE(jobs.size(), 3);
    for (const QString& job : jobs.keys()) {
      const Scratch scratch;
      const ImportReport report = importTraces(
          {kTraces / fmt::format("straggler/timeline-{}.json.gz", job.toStdString())}, scratch / "run.weft");
      QCOMPARE(report.total().read, jobs[job]["event_count"].toInteger());
      QCOMPARE(report.total().stored, report.total().read);
      QCOMPARE(std::ssize(report.ranks), jobs[job]["workers"].toInteger());
    }
  }

private:
  QJsonObject sets_;
};

}  // namespace
}  // namespace weft

QTEST_APPLESS_MAIN(weft::RealTracesTest)
#include "real_traces_test.moc"

#include <QTemporaryDir>
#include <QTest>
#include <cmath>
#include <fstream>
#include <numeric>

#include "engine/checkpoint/checkpoint_folder.h"
#include "engine/checkpoint/compare.h"
#include "engine/checkpoint/tensor_files.h"

using namespace weft;
namespace fs = std::filesystem;

namespace {

constexpr std::int64_t kRows = 5, kColumns = 6;

/// Each value is its place in the whole 5 x 6 tensor.
std::vector<float> valuesOf(const TensorPiece& piece) {
  std::vector<float> values;
  const std::int64_t width = piece.box.columns.size();
  for (auto i = piece.range.begin; i < piece.range.end; ++i) {
    const std::int64_t place =
        (piece.box.rows.begin + i / width) * kColumns + piece.box.columns.begin + i % width;
    values.push_back(static_cast<float>(place));
  }
  return values;
}

TensorPiece piece(IndexRange rows, IndexRange columns, IndexRange range) {
  return {"w", {kRows, kColumns}, {rows, columns}, range};
}

/// Two column halves, each shared unevenly by two ranks.
void writeShards(const fs::path& folder) {
  fs::create_directories(folder);
  int rank = 0;
  for (const IndexRange columns : {IndexRange{0, 3}, IndexRange{3, 6}}) {
    for (const IndexRange range : {IndexRange{0, 7}, IndexRange{7, 15}}) {
      const TensorPiece own = piece({0, kRows}, columns, range);
      writeTensorFile(folder / shardFileName(rank++), {{own, valuesOf(own)}});
    }
  }
}

QString errorOf(const std::function<void()>& action) {
  try {
    action();
    return "no error";
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
}

}  // namespace

#define VERIFY_REFUSED(action, text) \
  QVERIFY2(errorOf([&] { action; }).contains(text), qPrintable(errorOf([&] { action; })))

class CheckpointFilesTest : public QObject {
  Q_OBJECT
  std::unique_ptr<QTemporaryDir> scratch_;
  fs::path folder_;

  Job savedJob(std::int64_t nextStep) {
    Job job{.layout = {.dp = 4}, .checkpoint = {.dir = folder_}};
    writeShards(partialCheckpoint(job, nextStep));
    publishCheckpoint(job, nextStep, nextStep, R"({"lanes":[1,2]})");
    return job;
  }

private slots:
  void init() {
    scratch_ = std::make_unique<QTemporaryDir>();
    folder_ = scratch_->filePath("café saves").toStdString();
  }

  void anyCutReadsAnyOther() {
    writeShards(folder_);
    const TensorFolder saved(folder_);
    for (const TensorPiece& wanted :
         {piece({0, 5}, {0, 6}, {0, 30}), piece({2, 5}, {0, 6}, {1, 11}), piece({0, 5}, {2, 4}, {3, 4})}) {
      std::vector<float> values(wanted.range.size());
      saved.read(wanted, values);
      QCOMPARE(values, valuesOf(wanted));
    }
  }

  void badTensorsAreNamed() {
    writeShards(folder_);
    std::vector<float> values(30);
    VERIFY_REFUSED(TensorFolder(folder_).readWhole("v"), "no tensor 'v'");
    VERIFY_REFUSED(TensorFolder(folder_).read({"w", {6, 5}, {{0, 6}, {0, 5}}, {0, 30}}, values),
                   "shape [5, 6], but the job's has [6, 5]");

    const fs::path last = folder_ / shardFileName(3);
    std::fstream(last, std::ios::in | std::ios::out).seekp(-2, std::ios::end).put('x');
    VERIFY_REFUSED(TensorFolder(folder_).readWhole("w"), "Tensor 'w' in");
    fs::resize_file(last, fs::file_size(last) - 1);
    VERIFY_REFUSED(TensorFolder{folder_}, "ends inside tensor 'w'");
    fs::resize_file(last, 20);
    VERIFY_REFUSED(TensorFolder{folder_}, "cut short");
    fs::remove(last);
    VERIFY_REFUSED(TensorFolder(folder_).readWhole("w"), "22 values of tensor 'w' where 30");
  }

  void comparisonFailsOnNanAndOnMissingTensors() {
    const auto write = [&](const char* name, const std::map<std::string, std::vector<float>>& tensors) {
      std::vector<PieceValues> pieces;
      pieces.reserve(tensors.size());
      for (const auto& [key, values] : tensors) pieces.push_back({{key, {2}, wholeBox({2}), {0, 2}}, values});
      fs::create_directories(folder_ / name);
      writeTensorFile(folder_ / name / shardFileName(0), pieces);
      return folder_ / name;
    };
    const auto differences =
        compareTensors(write("a", {{"l2", {3, 4}}, {"l10", {0, 0}}, {"l11", {1, 1}}, {"l12", {1, 1}}}),
                       write("b", {{"l2", {3, 5}}, {"l10", {0, 0}}, {"l11", {1, NAN}}, {"l13", {1, 1}}}));
    QCOMPARE(differences.size(), 5U);
    QCOMPARE(differences[0].name, "l2");
    QCOMPARE(differences[0].relative, 0.2);
    QCOMPARE(differences[1].relative, 0.0);
    for (const int index : {2, 3, 4}) QVERIFY(std::isinf(differences[index].relative));
  }

  void theLatestWholeCheckpointIsFound() {
    VERIFY_REFUSED(findCheckpoint(folder_), "There is no checkpoint");
    savedJob(999'999);
    savedJob(1'000'000);
    const Job job = savedJob(1'000'000);
    writeShards(partialCheckpoint(job, 1'000'001));
    const CheckpointInfo latest = findCheckpoint(folder_);
    QCOMPARE(latest.nextStep, 1'000'000);
    QCOMPARE(latest.cursors, R"({"lanes":[1,2]})");
    QCOMPARE(findCheckpoint(folder_ / "step-999999").nextStep, 999'999);

    savedJob(5);  // A run that went back.
    QCOMPARE(findCheckpoint(folder_).nextStep, 5);
    fs::remove(folder_ / "latest");
    fs::copy(latest.folder, folder_ / "step-1000000.replaced");
    QCOMPARE(findCheckpoint(folder_).folder, latest.folder);
  }

  void anEditedDescriptionIsRefused() {
    savedJob(3);
    std::fstream file(folder_ / "step-000003/checkpoint.json");
    const std::string text{std::istreambuf_iterator<char>(file), {}};
    file.seekp(static_cast<std::streamoff>(text.find('3', text.find("next_step")))).put('4').flush();
    VERIFY_REFUSED(findCheckpoint(folder_), "damaged");
  }

  void anotherModelIsRefusedByKey() {
    Job job = savedJob(3);
    const CheckpointInfo saved = findCheckpoint(folder_);
    job.layout = {.pp = 2};
    job.llm.balanceLoss = 0.5;
    QCOMPARE(errorOf([&] { checkResumable(saved, job); }), "no error");
    job.encoders = {{.name = "eye", .kind = "vit"}};
    VERIFY_REFUSED(checkResumable(saved, job), "no weights for model.encoders.eye");
    job.encoders.clear();
    fs::remove(saved.folder / shardFileName(2));
    VERIFY_REFUSED(checkResumable(saved, job), "lacks shard-00002");
    job.llm.heads = 4;
    VERIFY_REFUSED(checkResumable(saved, job), "model.llm.heads = 8, but the job has 4");
    std::ofstream(saved.folder / "checkpoint.json") << R"({"version": 99})";
    VERIFY_REFUSED(findCheckpoint(folder_), "Use a newer Weft");
    std::ofstream(saved.folder / "checkpoint.json") << "{\"version\": 1, ";
    VERIFY_REFUSED(findCheckpoint(folder_), "damaged");
  }
};

QTEST_APPLESS_MAIN(CheckpointFilesTest)
#include "checkpoint_files_test.moc"

#include "profiler/session/verify.h"

#include <fmt/format.h>

#include <QTest>
#include <cmath>

#include "tests/support/programs.h"
#include "tests/support/scratch_root.h"
#include "tests/support/tiny_job.h"

using namespace weft;

class VerifyTest : public QObject {
  Q_OBJECT
  ScratchRoot scratch_;
  TinyJob job_;
  const VerifyOptions options_{.steps = 3, .workers = {.program = builtProgram("weft-worker")}};
  ProbeRun reference_;

private slots:
  void initTestCase() {
    const JobSource source = job_.source({"layout.pp=2", "layout.stage_layers=3,5", "layout.zero=0,1",
                                          "layout.encoder.placement=disaggregated", "train.steps=1",
                                          "checkpoint.dir=" + job_.path("saved")});
    reference_ = runProbe(onOneRank(source), options_);
    QVERIFY(reference_.job.layout == Layout{});
    QCOMPARE(reference_.job.train.dtype, Precision::Fp32);
    QCOMPARE(reference_.losses.size(), 3);
    QVERIFY(!std::filesystem::exists(job_.path("saved")));
  }

  void anotherLayoutPasses() {
    const Verification result = compareProbes(reference_, runProbe(job_.source({"layout.pp=2"}), options_));
    QCOMPARE(fmt::to_string(fmt::join(result.differences, " ")), "");
    QCOMPARE(result.tolerance, 1e-4);
    QVERIFY(result.tensors > 50);
  }

  void otherMathIsNamedByTensor() {
    const Verification result =
        compareProbes(reference_, runProbe(job_.source({"model.llm.rope_theta=100"}), options_));
    QVERIFY(!result.passed());
    VERIFY_CONTAINS(result.differences.front(), "The first gradient of ");
  }

  void aWrongLossFails_data() {
    QTest::addColumn<double>("factor");
    QTest::newRow("just outside") << 1.0002;
    QTest::newRow("NaN") << std::nan("");
  }
  void aWrongLossFails() {
    QFETCH(double, factor);
    ProbeRun wrong = reference_;
    wrong.losses[1] *= factor;
    const Verification result = compareProbes(reference_, wrong);
    QCOMPARE(result.differences.size(), 1);
    VERIFY_CONTAINS(result.differences.front(), "step 1");
    QVERIFY(!(result.lossError <= result.tolerance));
  }

  void bf16HasItsOwnBound() {
    const Verification result = verifyLayout(job_.source({"layout.dp=2", "train.dtype=bf16"}), options_);
    QCOMPARE(fmt::to_string(fmt::join(result.differences, " ")), "");
    QCOMPARE(result.tolerance, kBf16Tolerance);
  }
};

QTEST_GUILESS_MAIN(VerifyTest)
#include "verify_test.moc"

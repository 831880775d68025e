#include "engine/model/attention_kernel.h"

// After torch, which uses the word "slots".
#include <QTest>

using namespace weft;

namespace {

using Lengths = std::vector<std::int64_t>;

bool close(const Tensor& actual, const Tensor& expected) {
  return actual.sizes() == expected.sizes() && actual.allclose(expected, 1e-4, 1e-5);
}

AttentionKernel::Inputs randomInputs(std::int64_t queries, std::int64_t keys) {
  at::manual_seed(1);
  return {at::randn({queries, 4, 8}), at::randn({keys, 2, 8}), at::randn({keys, 2, 8})};
}

}  // namespace

class AttentionKernelTest : public QObject {
  Q_OBJECT
private slots:
  /// GPUs use the plain method in fp32, so this is its only check on a machine without one.
  void plainMatchesFlash() {
    for (const bool causal : {true, false}) {
      const Lengths queries{5, 1, 70}, keys = causal ? queries : Lengths{9, 3, 64};
      const AttentionKernel flash(queries, keys, causal, at::kCPU);
      const AttentionKernel plain(queries, keys, causal, at::kCPU, AttentionKernel::Method::Plain);
      const AttentionKernel::Inputs inputs = randomInputs(76, 76);
      const AttentionKernel::Result expected = flash.forward(inputs), actual = plain.forward(inputs);
      QVERIFY(close(actual.output, expected.output));
      QVERIFY(close(actual.logSumExp, expected.logSumExp));

      const Tensor gradient = at::randn({76, 4, 8});
      const AttentionKernel::Inputs ofFlash = flash.backward(inputs, expected, gradient);
      const AttentionKernel::Inputs ofPlain = plain.backward(inputs, actual, gradient);
      QVERIFY(close(ofPlain.query, ofFlash.query));
      QVERIFY(close(ofPlain.key, ofFlash.key));
      QVERIFY(close(ofPlain.value, ofFlash.value));
    }
  }

  void aSampleNeverSeesItsNeighbour() {
    const AttentionKernel kernel({6, 4}, {6, 4}, true, at::kCPU);
    const AttentionKernel::Inputs inputs = randomInputs(10, 10);
    const Tensor before = kernel.forward(inputs).output;
    inputs.value.narrow(0, 0, 6).add_(1);
    const Tensor after = kernel.forward(inputs).output;
    QVERIFY(after.narrow(0, 6, 4).equal(before.narrow(0, 6, 4)));
    QVERIFY(close(after.narrow(0, 0, 6), before.narrow(0, 0, 6) + 1));
  }
};

QTEST_APPLESS_MAIN(AttentionKernelTest)
#include "attention_kernel_test.moc"

#include "engine/runtime/optimizer.h"

#include "engine/runtime/device.h"

// After torch, which uses the word "slots".
#include <QTest>

#include "tests/support/tiny_job.h"

using namespace weft;

class OptimizerTest : public QObject {
  Q_OBJECT
private slots:
  void aStepScalesTheGradientsOrIsSkipped() {
    const TinyJob files;
    const Job job = files.source({"train.device=cpu", "train.lr=0.01"}).resolve();
    Observer nobody;
    const std::unique_ptr<Device> device = openDevice(job, 0, nobody);
    Tracer tracer(nobody, SpanTrack::Main, device.get());
    JobPlan plan(job, sizeof(float));
    RankCommunicator communicator(plan, {}, *device, tracer);
    RankModel model(plan, 0, communicator, at::dtype(at::kFloat), builtinEncoders());
    Optimizer optimizer(model, job.train);
    Bucket& bucket = model.weights.buckets.front();
    const auto stepWith = [&](std::optional<double> scale) {
      for (Bucket& each : model.weights.buckets) each.gradients();
      bucket.gradients().fill_(8);
      for (std::size_t index = 0; model.reducedEarly(index); ++index)
        model.weights.buckets[index].startReduce();
      optimizer.finishGradients();
      optimizer.step(1, 0.01, scale);
    };
    const auto largest = [](const Tensor& values) { return values.abs().max().item<float>(); };

    stepWith(std::nullopt);
    QCOMPARE(largest(bucket.weights()), 0.0F);
    QCOMPARE(largest(bucket.firstMoment()), 0.0F);
    stepWith(0.25);
    QCOMPARE(largest(bucket.firstMoment()), static_cast<float>(2 * (1 - job.train.beta1)));
    QCOMPARE(largest(bucket.weights()), 0.01F);  // Adam's first step is the rate.
  }
};

QTEST_GUILESS_MAIN(OptimizerTest)
#include "optimizer_test.moc"

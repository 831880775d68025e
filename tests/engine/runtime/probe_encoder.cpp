// A worker with one more kind of encoder. This file is all that adding one takes.
#include <cstdlib>

#include "app/worker/worker_main.h"
#include "engine/model/encoder.h"

namespace weft {
namespace {

/// Adds sinusoids to the patches. If PROBE_POISON is set, a picture's patches beyond that column become NaN.
class ProbeEncoder : public Encoder {
public:
  ProbeEncoder(const EncoderConfig& config, const WeightScope& scope)
      : patches_(scope / "patches", std::int64_t{3} * config.patch * config.patch, config.hidden),
        gain_(scope.declare("gain", {config.hidden}, kOnes)),
        layers_(config, scope) {}

  Tensor operator()(const EncoderBatch& batch) const override {
    const Tensor places = positionAngles(batch.x + 7 * batch.y, gain_.value().size(0), 100).sin();
    Tensor hidden = patches_(batch.rows) + places.to(batch.rows.scalar_type()) * gain_.tracked();
    if (const char* column = std::getenv("PROBE_POISON"))  // NOLINT(concurrency-mt-unsafe): nobody sets it
      hidden = hidden.masked_fill((batch.x > std::stoi(column)).unsqueeze(1), NAN);
    return layers_(hidden, batch.attend);
  }

private:
  Linear patches_;
  Parameter gain_;
  EncoderLayers layers_;
};

}  // namespace
}  // namespace weft

int main(int argc, char** argv) {
  using namespace weft;
  EncoderKinds kinds = builtinEncoderKinds();
  kinds["probe"] = Modality::Image;
  workerMain(argc, argv, kinds, [](const Job& job, RankOptions options, Observer& observer) {
    options.extraEncoders["probe"] = [](const EncoderConfig& config, const WeightScope& scope) {
      return std::make_shared<ProbeEncoder>(config, scope);
    };
    return trainRank(job, options, observer);
  });
}

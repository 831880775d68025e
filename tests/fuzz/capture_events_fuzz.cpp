// The input is a row of the capture library's records, which are decoded, joined and written into a run file.
#include <fuzzer/FuzzedDataProvider.h>

#include "profiler/collect/process_recorder.h"
#include "tests/synthetic/scratch.h"

namespace {
using namespace weft;

/// Making a run file takes far longer than one input.
RunWriter& sharedWriter() {
  static const Scratch folder;
  static std::optional<RunWriter> writer;
  static int uses = 0;
  if (uses++ % 2000 == 0) {
    writer.reset();
    std::filesystem::remove(folder / "run.weft");
    writer.emplace(folder / "run.weft", RunDescription{}, WriteMode::Bulk);
  }
  return *writer;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider input(data, size);
  capture::CapturedJob job(sharedWriter(), input.ConsumeBool() ? CaptureRole::Whole : CaptureRole::Detail);
  capture::ProcessRecorder recorder(job, {input.ConsumeIntegralInRange(-1, 2), 1, "host"});
  while (input.remaining_bytes() > 0) {
    const auto index = input.ConsumeIntegralInRange<std::uint16_t>(0, std::variant_size_v<capture::Event>);
    const int stream = input.ConsumeIntegralInRange(0, 3);
    const std::string payload = input.ConsumeBytesAsString(input.ConsumeIntegral<std::uint8_t>());
    recorder.take({stream, static_cast<std::uint16_t>(capture::kFirstType + index), payload});
    if (index == std::variant_size_v<capture::Event>) recorder.settle();
  }
  recorder.finish();
  return 0;
}

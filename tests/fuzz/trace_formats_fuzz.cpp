#include <cstdlib>
#include <deque>

#include "profiler/import/formats/format.h"
#include "tests/synthetic/scratch.h"

namespace weft {
namespace {

/// Stores nothing, so that the formats' readers get all of the time.
class CountingTrace final : public TraceSink {
public:
  ImportedFile& file() override { return file_; }
  TraceProcess& addProcess() override { return processes_.emplace_back(TraceProcess{.file = &file_}); }
  TraceThread& addThread(TraceProcess& process, TrackKind kind, std::string name) override {
    return threads_.emplace_back(TraceThread{0, &process, kind, std::move(name)});
  }
  void warn(std::string /*message*/) override {}
  void countRead() override { ++file_.read; }
  void setFileFraction(double /*fraction*/) override {}
  void addSpan(const TraceSpan& span) override {
    ++span.thread->spans;
    ++file_.stored;
    texts_.assign(span.name)
        .append(span.category)
        .append(span.arguments)
        .append(span.operation)
        .append(span.group);
  }
  void addBegin(const TraceSpan& span, std::uint64_t /*pairing*/) override { addSpan(span); }
  void addEnd(const TraceSpan& span, std::uint64_t /*pairing*/) override { addSpan(span); }
  void addFlowPoint(const FlowPoint& point) override { file_.stored += point.isEvent ? 1 : 0; }
  void addSamples(TraceThread& /*thread*/, std::int64_t /*timeNs*/, const Samples& /*samples*/) override {
    ++file_.stored;
  }

private:
  ImportedFile file_;
  std::deque<TraceProcess> processes_;
  std::deque<TraceThread> threads_;
  std::string texts_;
};

}  // namespace
}  // namespace weft

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  weft::CountingTrace trace;
  std::optional<weft::Scratch> scratch;
  if (bytes.starts_with("SQLite")) {  // It reads only from a file.
    trace.file().path = scratch.emplace() / "trace";
    std::ofstream(trace.file().path, std::ios::binary) << bytes;
  }
  try {
    weft::readTraceFile(weft::memorySource(bytes), trace);
  } catch (const std::invalid_argument&) {
    return 0;
  }
  std::int64_t accountedFor = trace.file().stored;
  for (const auto& [reason, events] : trace.file().rejected) accountedFor += events;
  if (accountedFor != trace.file().read) std::abort();
  return 0;
}

#include <fmt/core.h>

#include "profiler/import/formats/chrome_document.h"
#include "profiler/import/formats/collectives.h"

namespace weft {
namespace {

/// A worker's `tid`s are five times its rank, plus one of these.
constexpr std::array<std::string_view, 5> kLanes{"compute", "pp-comm", "tp-comm", "dp-comm", "misc"};
constexpr auto kLaneCount = std::ssize(kLanes);

bool communicates(std::string_view type) {
  return !type.ends_with("-compute") && type != "gc" && type != "optimizer";
}

/// The timelines that ByteDance's StragglerAnalysis publishes: operations, not kernels, of one worker for
/// each replica and stage.
class StragglerReader final : public ChromeReader {
public:
  using ChromeReader::ChromeReader;

private:
  void refine(const ChromeEvent& event, TraceSpan& span) override {
    const JsonValue arguments = event.arguments();
    span.thread = &threadOf(event.pid, event.tid);
    span.category = communicates(span.name) ? "communication" : "compute";
    span.step = arguments["step"].integer().value_or(-1);
    span.sequence = arguments["seq_id"].integer().value_or(-1);
    span.microbatch = rankNumber(arguments["mb_id"]).value_or(-1);
  }

  void finishRows() override {
    bool stagesKnown = true;
    for (const Row& row : rows()) {
      TraceThread& thread = *row.thread;
      const std::int64_t tid = std::max<std::int64_t>(thread.place.tid, 0);
      const std::optional<int> rank = rankNumber(JsonValue(std::to_string(tid / kLaneCount)));
      if (!rank)
        throw std::invalid_argument(fmt::format("'{}' has a \"tid\" of {}, which is no lane of any rank.",
                                                trace().file().path.string(), row.tid));
      thread.process = &processOfRank(*rank);
      thread.process->host = "timeline";
      thread.process->facts["replica"] = row.pid;
      thread.kind = TrackKind::Device;
      thread.name = kLanes[static_cast<std::size_t>(tid % kLaneCount)];
      thread.place = {};
      if (const std::optional<int> stage = rankNamedIn(threadName(row), "pp rank")) {
        thread.process->facts["stage"] = std::to_string(*stage);
        thread.part = *stage;
      }
      stagesKnown &= thread.part >= 0;
    }
    if (!stagesKnown)
      trace().warn(fmt::format("'{}' lacks the thread names that give its workers' pipeline stages.",
                               trace().file().path.string()));
  }
};

bool isStragglerTimeline(std::string_view head) {
  const auto has = [&](std::string_view word) { return head.find(word) != std::string_view::npos; };
  return startsAsJson(head) && has("\"mb_id\"") && has("\"seq_id\"") && has("\"model_chunk\"");
}

}  // namespace

TraceFormat stragglerFormat() {
  return {"straggler", isStragglerTimeline, [](PeekableSource& bytes, TraceSink& trace) {
            StragglerReader reader(trace);
            readChromeDocument(bytes, trace, reader);
          }};
}

}  // namespace weft

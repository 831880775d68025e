#include "profiler/import/formats/chrome_document.h"
#include "profiler/import/formats/collectives.h"

namespace weft {
namespace {

int smallNumber(JsonValue value) {
  const std::int64_t number = value.integer().value_or(-1);
  return number < 0 || number > std::numeric_limits<int>::max() ? -1 : static_cast<int>(number);
}

/// Reads back what chrome_export.cpp adds under the key "weft". Its metadata comes before the events it
/// describes.
class WeftExportReader final : public ChromeReader {
public:
  using ChromeReader::ChromeReader;

  bool wantsHeader(std::string_view key) const override { return key == "weft"; }

  void readHeader(std::string_view /*key*/, JsonValue value) override {
    if (value["version"].integer() != 1)
      throw std::invalid_argument("'" + trace().file().path.string() +
                                  "' was exported by a newer Weft. Import it with that.");
    process().worldSize = rankNumber(value["ranks"]).value_or(0);
    for (const JsonValue group : value["communicators"].elements())
      process().groups[group["id"].text()] = {group["name"].text(), smallNumber(group["size"]),
                                              rankList(group["ranks"])};
  }

  void readEvent(const ChromeEvent& event) override {
    // The analysis derives the one again, and the spans' correlations hold the other.
    if (event.category == "idle" || event.category == "ac2g") return trace().countAbsorbed();
    if (event.phase == "M") describe(event, event.arguments()["weft"]);
    ChromeReader::readEvent(event);
  }

private:
  void describe(const ChromeEvent& event, JsonValue extras) {
    const std::optional<int> rank = rankNumber(extras["rank"]);
    if (!rank) return;
    TraceProcess& owner = processOfRank(*rank);
    threadOf(event.pid, "", "counters").process = &owner;
    for (const auto& [key, value] : extras["facts"].members()) owner.facts[std::string(key)] = value.text();
    if (event.name != "thread_name") return;
    if (const JsonValue first = extras["continues"])
      return alias(event.pid, event.tid, threadOf(event.pid, first.json()));

    TraceThread& thread = threadOf(event.pid, event.tid);
    thread.process = &owner;
    thread.name = event.arguments()["name"].text();
    for (const TrackKind kind : {TrackKind::Main, TrackKind::Device})
      if (extras["kind"].text() == toString(kind)) thread.kind = kind;
    const auto number = [&](std::string_view key) { return extras[key].integer().value_or(-1); };
    thread.place = {number("pid"), number("tid"), number("device"), number("stream")};
    if (const JsonValue host = extras["host"]) owner.host = host.text();
  }

  void refine(const ChromeEvent& event, TraceSpan& span) override {
    span.thread = &threadOf(event.pid, event.tid);
    const std::vector<JsonValue::Member> members = event.arguments().members();
    if (members.empty() || members.back().key != "weft") return;
    const JsonValue extras = members.back().value;
    arguments_ = {};
    for (const auto& [key, value] : std::span(members).first(members.size() - 1))
      arguments_.addJson(key, value.json());
    span.arguments = arguments_.json();
    span.step = extras["step"].integer().value_or(-1);
    span.microbatch = smallNumber(extras["microbatch"]);
    span.part = smallNumber(extras["part"]);
    span.action = smallNumber(extras["action"]);
    span.peer = smallNumber(extras["peer"]);
    span.operation = operation_ = extras["traffic"].text();
    span.group = extras["communicator"].json();
    span.sequence = extras["sequence"].integer().value_or(-1);
    span.bytes = extras["bytes"].integer().value_or(-1);
    span.correlation = extras["correlation"].integer().value_or(-1);
    span.unfinished = static_cast<bool>(extras["unfinished"]);
  }

  JsonObjectText arguments_;
  std::string operation_;
};

}  // namespace

TraceFormat weftExportFormat() {
  const auto recognizes = [](std::string_view head) {
    return startsAsJson(head) && head.substr(0, 64).find("\"weft\":") != std::string_view::npos;
  };
  return {"weft", recognizes, [](PeekableSource& bytes, TraceSink& trace) {
            WeftExportReader reader(trace);
            readChromeDocument(bytes, trace, reader);
          }};
}

}  // namespace weft

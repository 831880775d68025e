#include <fmt/core.h>

#include <algorithm>

#include "profiler/import/formats/chrome_document.h"
#include "profiler/import/formats/collectives.h"
#include "profiler/import/json/json_stream.h"
#include "profiler/import/json/pickle.h"

namespace weft {
namespace {

/// A pickle refers back to its own parts, so it is held whole. Real dumps take about a megabyte.
constexpr std::size_t kMaxPickleBytes = std::size_t{128} << 20;

bool isPickle(std::string_view head) {
  return head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
}

/// "Discovered" times that are not known are null in a pickle and 0 in JSON.
std::optional<std::int64_t> knownTime(JsonValue value) {
  const std::optional<std::int64_t> timeNs = value.integer();
  return timeNs > 0 ? timeNs : std::nullopt;
}

std::int64_t tensorBytes(JsonValue sizes, JsonValue dtypes) {
  const std::vector<JsonValue> types = dtypes.elements();
  std::int64_t total = 0;
  for (std::size_t index = 0; const JsonValue shape : sizes.elements()) {
    std::int64_t elements = 1;
    for (const JsonValue extent : shape.elements())
      if (__builtin_mul_overflow(elements, extent.integer().value_or(0), &elements)) return -1;
    const std::int64_t bytes = index < types.size() ? bytesOf(elements, types[index++].text()) : -1;
    if (bytes < 0 || __builtin_add_overflow(total, bytes, &total)) return -1;
  }
  return total;
}

/// The dump names no rank, but PyTorch ends its file's name with it.
std::optional<int> rankEnding(const std::filesystem::path& path) {
  const std::string name = path.filename().string();
  const std::string_view stem = std::string_view(name).substr(0, name.find_last_of("0123456789") + 1);
  return rankNumber(JsonValue(stem.substr(stem.find_last_not_of("0123456789") + 1)));
}

class FlightRecorderReader {
public:
  explicit FlightRecorderReader(TraceSink& trace) : trace_(trace), process_(trace.addProcess()) {
    process_.rank = rankNamedIn(trace.file().path.filename().string());
    if (!process_.rank) process_.rank = rankEnding(trace.file().path);
    process_.hasAllCollectives = true;
  }

  void readJson(ByteSource& bytes) {
    JsonStream json(bytes);
    try {
      json.take('{');
      for (bool first = true; json.nextItem('}', first); first = false) {
        const std::string key = json.key();
        if (key == "entries" && json.take('[')) {
          for (bool start = true; json.nextItem(']', start); start = false)
            readEntry(JsonValue(json.value(JsonCursor::Place::Element)));
        } else {
          readMember(key, JsonValue(json.value(JsonCursor::Place::Member)));
        }
      }
    } catch (const JsonCut&) {
      endEarly(fmt::format("it ends after {} bytes of JSON", json.offset()));
    } catch (const JsonFault& fault) {
      endEarly(fmt::format("it cannot be read past byte {}, since {}", json.offset(), fault.cause));
    }
    trace_.file().repairs += json.repairs();
  }

  void readPickle(std::string_view bytes) {
    try {
      if (bytes.size() > kMaxPickleBytes) throw PickleFault("it is larger than 128 MiB");
      Pickle pickle(bytes);
      if (!pickle.isDictionary(pickle.root())) throw PickleFault("it holds no dictionary");
      const std::vector<Pickle::NodeId>& members = pickle.items(pickle.root());
      for (std::size_t at = 0; at < members.size(); at += 2) {
        const std::string key = JsonValue(pickle.json(members[at])).text();
        if (key != "entries") {
          readMember(key, JsonValue(pickle.json(members[at + 1])));
          continue;
        }
        for (const Pickle::NodeId entry : pickle.items(members[at + 1]))
          if (!pickle.isPartial(entry)) readEntry(JsonValue(pickle.json(entry)));
      }
      if (pickle.isCut()) endEarly(fmt::format("it ends after {} bytes", bytes.size()));
    } catch (const PickleFault& fault) {
      throw std::invalid_argument(
          fmt::format("Cannot import the pickle '{}': {}.", trace_.file().path.string(), fault.cause));
    }
  }

private:
  void endEarly(const std::string& cause) {
    if (trace_.file().read == 0)
      throw NotATrace(fmt::format("'{}' is not a trace: {}, before any whole entry.",
                                  trace_.file().path.string(), cause));
    noteTruncation(trace_, cause);
    // What it did last is lost with the end of the file.
    process_.hasAllCollectives = false;
    for (auto& [name, group] : process_.groups) group.lastEntered = -1;
  }

  void readMember(std::string_view key, JsonValue value) {
    if (key == "comm_lib_version" || key == "nccl_version") {
      if (!value.text().empty()) process_.facts["nccl_version"] = value.text();
    } else if (key == "pg_config") {
      for (const auto& [name, config] : value.members()) {
        const std::vector<int> ranks = rankList(config["ranks"]);
        if (!ranks.empty()) process_.worldSize = std::max(process_.worldSize, std::ranges::max(ranks) + 1);
        if (name.empty()) continue;
        TraceGroup& group = process_.groups[std::string(name)];
        group.ranks = ranks;
        group.size = static_cast<int>(ranks.size());
      }
    }
  }

  void readEntry(JsonValue entry) {
    // The recorder is a ring, which drops its oldest entries.
    if (trace_.file().read == 0 && entry["record_id"].integer() > 0) process_.hasAllCollectives = false;
    trace_.countRead();
    const std::optional<std::int64_t> createdNs = knownTime(entry["time_created_ns"]);
    if (!createdNs) return trace_.reject("no \"time_created_ns\"");
    const std::string name = entry["profiling_name"].text();
    const std::string operation = operationNamed(std::string_view(name).substr(name.find(':') + 1));
    const bool pairwise = entry["is_p2p"].json() == "true";
    const std::vector<JsonValue> groupNames = entry["process_group"].elements();
    const std::string groupName = groupNames.empty() ? entry["pg_id"].text() : groupNames.front().text();
    TraceGroup& group = process_.groups[groupName];
    if (groupNames.size() > 1) group.description = groupNames[1].text();

    TraceSpan span{.thread = &threadOf(groupName, group),
                   .name = name,
                   .category = "communication",
                   .startNs = knownTime(entry["time_discovered_started_ns"]).value_or(*createdNs),
                   .arguments = entry.json(),
                   .operation = operation,
                   .group = groupName,
                   .sequence = entry[pairwise ? "p2p_seq_id" : "collective_seq_id"].integer().value_or(-1),
                   .bytes = std::max(tensorBytes(entry["input_sizes"], entry["input_dtypes"]),
                                     tensorBytes(entry["output_sizes"], entry["output_dtypes"]))};
    if (const std::optional<std::int64_t> durNs = entry["duration_ms"].integer(6))
      span.durNs = *durNs;
    else if (const std::optional<std::int64_t> endNs = knownTime(entry["time_discovered_completed_ns"]))
      span.durNs = *endNs - span.startNs;
    else  // Gloo's finished entries stay "scheduled", but are retired.
      span.unfinished = entry["state"].text() != "completed" && entry["retired"].json() != "true";
    if (!pairwise) group.lastEntered = std::max(group.lastEntered, span.sequence);
    trace_.addSpan(span);
  }

  TraceThread& threadOf(const std::string& name, const TraceGroup& group) {
    TraceThread*& thread = threads_[name];
    if (thread == nullptr)
      thread = &trace_.addThread(process_, TrackKind::Thread,
                                 group.description.empty()
                                     ? "group " + name
                                     : fmt::format("group {} ({})", name, group.description));
    return *thread;
  }

  TraceSink& trace_;
  TraceProcess& process_;
  std::map<std::string, TraceThread*> threads_;
};

bool isFlightRecorderDump(std::string_view head) {
  const auto has = [&](std::string_view word) { return head.find(word) != std::string_view::npos; };
  if (isPickle(head)) return has("pg_status") || has("collective_seq_id");
  return startsAsJson(head) && !has("\"ph\"") && !has("\"traceEvents\"") &&
         (has("\"pg_status\"") || has("\"collective_seq_id\""));
}

void readFlightRecorderDump(PeekableSource& source, TraceSink& trace) {
  FlightRecorderReader reader(trace);
  if (!isPickle(source.peek(3))) return reader.readJson(source);
  std::size_t wanted = kHeadBytes;
  while (source.peek(wanted).size() == wanted && wanted <= kMaxPickleBytes)
    wanted = std::min(2 * wanted, kMaxPickleBytes + 1);
  reader.readPickle(source.peek(wanted));
}

}  // namespace

TraceFormat flightRecorderFormat() {
  return {"flight-recorder", isFlightRecorderDump, readFlightRecorderDump};
}

}  // namespace weft

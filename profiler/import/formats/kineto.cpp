#include <fmt/core.h>

#include <algorithm>

#include "profiler/import/formats/chrome_document.h"
#include "profiler/import/formats/collectives.h"

namespace weft {
namespace {

struct Category {
  std::string_view written, stored;
  /// For what lies on a GPU's rows: its track. Ranges and waits are not work, so they get tracks of their
  /// own.
  std::string_view row;
  bool correlated = false;
};

constexpr std::string_view kWork = "work";
constexpr std::array<Category, 13> kCategories{{
    {"cpu_op", "cpu_op"},
    {"cuda_runtime", "cuda_runtime", "", true},
    {"kernel", "kernel", kWork, true},
    {"gpu_memcpy", "memcpy", kWork, true},
    {"gpu_memset", "memset", kWork, true},
    {"cuda_driver", "cuda_driver", "", true},
    {"cuda_sync", "cuda_sync", "waits", true},
    {"gpu_user_annotation", "gpu_user_annotation", "ranges"},
    {"xpu_runtime", "xpu_runtime", "", true},
    // Until 2022:
    {"Operator", "cpu_op"},
    {"Runtime", "cuda_runtime", "", true},
    {"Memcpy", "memcpy", kWork, true},
    {"Memset", "memset", kWork, true},
}};

constexpr std::array<std::string_view, 6> kVersionKeys{"cuda_runtime_version", "cuda_driver_version",
                                                       "cupti_version",        "hip_runtime_version",
                                                       "hip_driver_version",   "roctracer_version"};

/// Their case has changed between versions.
const Category* categoryNamed(std::string_view name) {
  static constexpr auto kLower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  const auto* found = std::ranges::find_if(kCategories, [&](const Category& category) {
    return std::ranges::equal(name, category.written, {}, kLower, kLower);
  });
  return found == kCategories.end() ? nullptr : found;
}

class KinetoReader final : public ChromeReader {
public:
  using ChromeReader::ChromeReader;

  bool wantsHeader(std::string_view key) const override {
    return key == "distributedInfo" || key == "deviceProperties" || key == "host_name" || key == "INFO" ||
           key == "WARNING" || std::ranges::find(kVersionKeys, key) != kVersionKeys.end();
  }

  void readHeader(std::string_view key, JsonValue value) override {
    if (key == "distributedInfo") {
      readDistributedInfo(value);
    } else if (key == "deviceProperties") {
      for (const JsonValue device : value.elements())
        deviceNames_[device["id"].integer().value_or(0)] = device["name"].text();
    } else if (key == "host_name") {
      process().host = value.text();
    } else if (key == "INFO" || key == "WARNING") {
      stoppedEarly_ |= value.json().find("CUPTI stopped early? = 1") != std::string_view::npos ||
                       value.json().find("Exceeded max GPU buffer count") != std::string_view::npos;
    } else {
      process().facts[std::string(key)] = value.text();
    }
  }

  void readEvent(const ChromeEvent& event) override {
    // The id of an arrow from a launch is the correlation of the spans at its ends, which is stored with
    // them.
    const bool isLaunchArrow = (event.phase == "s" || event.phase == "f") &&
                               (event.category == "ac2g" || event.category == "async_cpu_to_gpu" ||
                                (event.category == "async" && event.name == "launch"));
    if (isLaunchArrow)
      trace().countAbsorbed();
    else
      ChromeReader::readEvent(event);
  }

private:
  void readDistributedInfo(JsonValue info) {
    process().rank = rankNumber(info["rank"]);
    process().worldSize = rankNumber(info["world_size"]).value_or(0);
    for (const char* key : {"backend", "nccl_version"})
      if (const JsonValue value = info[key]) process().facts[key] = value.text();
    for (const JsonValue config : info["pg_config"].elements()) {
      TraceGroup& group = process().groups[config["pg_name"].text()];
      group.description = config["pg_desc"].text();
      group.size = rankNumber(config["pg_size"]).value_or(0);
      group.ranks = rankList(config["ranks"]);
    }
  }

  void refine(const ChromeEvent& event, TraceSpan& span) override {
    if (span.name.starts_with("ProfilerStep#") && span.category != "gpu_user_annotation")
      stepping_ = &threadOf(event.pid, event.tid);
    const Category* category = categoryNamed(event.category);
    if (category == nullptr) {
      ChromeReader::refine(event, span);
      if (unknownWork_.empty() && event.phase == "X" && span.thread->kind != TrackKind::Device &&
          span.arguments.find("\"stream\":") != std::string_view::npos && event.arguments()["correlation"])
        unknownWork_ = event.category;
      return;
    }

    span.category = category->stored;
    if (category->correlated) span.correlation = event.arguments()["correlation"].integer().value_or(-1);
    span.thread = &threadOf(event.pid, event.tid, category->row);
    if (!category->row.empty() && span.thread->name.empty())
      placeOnDevice(event, category->row, *span.thread);
    if (category->row != kWork) return;
    if (span.durNs >= 0 && span.startNs < std::numeric_limits<std::int64_t>::max() - span.durNs)
      workEndNs_ = std::max(workEndNs_.value_or(span.startNs), span.startNs + span.durNs);
    if (span.category != "kernel")
      span.bytes = event.arguments()["bytes"].integer().value_or(-1);
    else if (span.arguments.find("\"Collective name\"") != std::string_view::npos)
      readCollective(event.arguments(), span);
  }

  static void placeOnDevice(const ChromeEvent& event, std::string_view row, TraceThread& thread) {
    const JsonValue arguments = event.arguments();
    const std::int64_t device = arguments["device"].integer().value_or(thread.place.pid);
    std::int64_t stream = arguments["stream"].integer().value_or(thread.place.tid);
    if (stream >= std::numeric_limits<std::uint32_t>::max()) stream = -1;  // A wait for all streams.
    thread.place = {.device = device, .stream = stream};
    thread.name = streamName(device, stream);
    if (row == kWork)
      thread.kind = TrackKind::Device;
    else
      thread.name += fmt::format(" {}", row);
  }

  void readCollective(JsonValue arguments, TraceSpan& span) {
    span.operation = operation_ = operationNamed(arguments["Collective name"].text());
    span.bytes = bytesOf(std::max(arguments["In msg nelems"].integer().value_or(-1),
                                  arguments["Out msg nelems"].integer().value_or(-1)),
                         arguments["dtype"].text());
    span.sequence = arguments["Seq"].integer().value_or(-1);
    if (operation_ == "send") span.peer = rankNumber(arguments["Dst Rank"]).value_or(-1);
    if (operation_ == "recv") span.peer = rankNumber(arguments["Src Rank"]).value_or(-1);
    span.group = group_ = arguments["Process Group Name"].text();
    if (group_.empty()) return;
    TraceGroup& group = process().groups[group_];
    if (group.size > 0) return;
    group.description = arguments["Process Group Description"].text();
    group.size = rankNumber(arguments["Group size"]).value_or(0);
    group.ranks = rankList(arguments["Process Group Ranks"]);
  }

  void finishRows() override {
    ChromeReader::finishRows();
    if (stepping_ != nullptr) stepping_->kind = TrackKind::Main;
    for (const Row& row : rows())
      if (const auto name = deviceNames_.find(row.thread->place.device); name != deviceNames_.end())
        process().facts["gpu"] = name->second;
    // A host's events are written before its GPU's, so the last event read says little.
    if (trace().file().truncated || stoppedEarly_) process().cutAtNs = workEndNs_;
    if (!unknownWork_.empty())
      trace().warn(
          fmt::format("'{}' has GPU events of the unknown category '{}', which do not count as GPU work.",
                      trace().file().path.string(), unknownWork_));
    if (stoppedEarly_)
      trace().warn(
          fmt::format("The profiler that wrote '{}' ran out of buffers, and lost the last GPU events.",
                      trace().file().path.string()));
  }

  std::map<std::int64_t, std::string> deviceNames_;
  std::string operation_, group_, unknownWork_;
  TraceThread* stepping_ = nullptr;
  std::optional<std::int64_t> workEndNs_;
  bool stoppedEarly_ = false;
};

bool isKineto(std::string_view head) {
  const auto has = [&](std::string_view word) { return head.find(word) != std::string_view::npos; };
  const auto hasCategory = [&](const Category& category) {
    return has(fmt::format("\"{}\"", category.written));
  };
  return startsAsJson(head) && (has("\"distributedInfo\"") || has("\"deviceProperties\"") ||
                                has("\"Kernel\"") || has("\"schemaVersion\"") || has("\"python_function\"") ||
                                has("\"user_annotation\"") || std::ranges::any_of(kCategories, hasCategory));
}

}  // namespace

TraceFormat kinetoFormat() {
  return {"kineto", isKineto, [](PeekableSource& bytes, TraceSink& trace) {
            KinetoReader reader(trace);
            readChromeDocument(bytes, trace, reader);
          }};
}

}  // namespace weft

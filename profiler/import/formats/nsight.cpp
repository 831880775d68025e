#include <fmt/format.h>
#include <sqlite3.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "profiler/import/bytes/utf8.h"
#include "profiler/import/formats/format.h"
#include "profiler/import/formats/nsight_tables.h"
#include "profiler/import/json/json_value.h"
#include "storage/run/schema.h"

namespace weft {
namespace {

constexpr std::string_view kSqliteMagic{"SQLite format 3\0", 16};
constexpr std::int64_t kIdMask = 0xFFFFFF;

std::string utf8Text(std::string_view bytes) {
  std::string text;
  appendAsUtf8(text, bytes);
  return text;
}

/// Reads named columns of named tables only: others hold the user's name, command line and environment.
class NsightReader {
public:
  explicit NsightReader(TraceSink& trace)
      : trace_(trace), path_(trace.file().path.string()), database_(path_, Database::Mode::Immutable) {}

  void read() {
    try {
      // Without it, SQLite reads nothing of a file that is shorter than its header says.
      database_.execute("PRAGMA writable_schema = ON");
      readSchema();
    } catch (const std::invalid_argument&) {
      refuse(fmt::format("SQLite cannot read it ({})", sqlite3_errmsg(database_.handle())));
    }
    if (database_.number("PRAGMA application_id") == kRunApplicationId)
      refuse("it is a Weft run file, which needs no import");
    const std::span<const NsightTable> tables = nsightTables();
    if (!columns_.contains("StringIds") ||
        std::ranges::none_of(tables, [&](const NsightTable& table) { return has(table.name, "start"); }))
      refuse("it is an SQLite database, but has none of Nsight Systems' CUDA or NVTX tables");

    guarded("the tables that describe its session", [&] { readSession(); });
    for (const NsightTable& table : tables) {
      trace_.setFileFraction(static_cast<double>(&table - tables.data()) /
                             static_cast<double>(tables.size()));
      if (has(table.name, "start")) guarded(table.name, [&] { readTable(table); });
    }
    if (trace_.file().read == 0) refuse(damage_.empty() ? "its CUDA and NVTX tables are empty" : damage_);
    if (!damage_.empty()) noteTruncation(trace_, damage_);
    makeRanks();
    if (lostEvents_ || !damage_.empty()) markLosses();
  }

private:
  using ThreadKey = std::tuple<std::int64_t, std::int64_t, std::int64_t, std::string_view>;

  [[noreturn]] void refuse(std::string_view cause) const {
    throw NotATrace(fmt::format("'{}' is not a trace: {}.", path_, cause));
  }

  /// Keeps the rows before any damage.
  template <class Read>
  void guarded(std::string_view what, const Read& read) {
    try {
      read();
    } catch (const std::invalid_argument&) {
      if (const int code = sqlite3_errcode(database_.handle()); code == SQLITE_OK || code >= SQLITE_ROW)
        throw;
      if (damage_.empty())
        damage_ = fmt::format("SQLite cannot read all of {} ({})", what, sqlite3_errmsg(database_.handle()));
    }
  }

  void readSchema() {
    Rows rows = database_.select(
        "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'");
    while (rows.next()) {
      const std::string table = rows.text();
      columns_[table].insert(rows.text());
    }
  }

  bool has(std::string_view table, std::string_view column) const {
    const auto found = columns_.find(table);
    return found != columns_.end() && found->second.contains(column);
  }

  void readSession() {
    if (has("TARGET_INFO_SESSION_START_TIME", "utcEpochNs"))
      baseNs_ = database_.number("SELECT utcEpochNs FROM TARGET_INFO_SESSION_START_TIME");
    if (has("ThreadNames", "nameId"))
      for (Rows rows =
               database_.select("SELECT globalTid, value FROM ThreadNames JOIN StringIds ON id = nameId");
           rows.next();) {
        const std::int64_t globalTid = rows.integer();
        threadNames_[{globalTid >> 24 & kIdMask, globalTid & kIdMask}] = utf8Text(rows.bytes());
      }
    if (has("TARGET_INFO_GPU", "name"))
      if (Rows rows = database_.select("SELECT name FROM TARGET_INFO_GPU"); rows.next())
        deviceName_ = utf8Text(rows.bytes());
    lostEvents_ = has("DIAGNOSTIC_EVENT", "text") &&
                  database_.number(
                      "SELECT 1 FROM DIAGNOSTIC_EVENT WHERE severity IN (2, 3) AND (text LIKE '%dropped%' OR "
                      "text LIKE 'Not all%collected%')") != 0;
    if (lostEvents_)
      trace_.warn(fmt::format("Nsight Systems says in '{}' that it may have lost events.", path_));
  }

  void readTable(const NsightTable& table) {
    const NsightQuery query = table.query([&](std::string_view column) { return has(table.name, column); });
    for (Rows rows = database_.select(query.sql); rows.next();) {
      trace_.countRead();
      constexpr std::int64_t kNull = std::numeric_limits<std::int64_t>::min();
      TraceSpan span{.category = table.category, .startNs = rows.integer(kNull)};
      const std::int64_t endNs = rows.integer(kNull), globalId = rows.integer(0);
      const std::int64_t device = rows.integer(), stream = rows.integer(), type = rows.integer();
      const std::string name = utf8Text(rows.bytes());
      span.correlation = rows.integer();
      span.bytes = rows.integer();
      JsonObjectText arguments;
      for (const std::string_view key : query.arguments)
        if (const std::string value = utf8Text(rows.bytes()); !value.empty())
          arguments.addNumberOrText(key, value);

      const NvtxShape shape = table.category == "nvtx" ? nvtxShape(type) : NvtxShape::Nested;
      if (shape == NvtxShape::Naming) {
        trace_.countAbsorbed();
        continue;
      }
      span.name = name;
      span.arguments = arguments.json();
      span.instant = shape == NvtxShape::Mark;
      span.unfinished = endNs == kNull && !span.instant;
      if (endNs != kNull && !span.instant && __builtin_sub_overflow(endNs, span.startNs, &span.durNs))
        span.startNs = kNull;
      const std::int64_t pid = globalId >> 24 & kIdMask;
      span.thread = table.row.empty()
                        ? &threadOf({pid, -1, globalId & kIdMask, shape == NvtxShape::Free ? "ranges" : ""})
                        : &threadOf({pid, std::max<std::int64_t>(device, 0), stream, table.row});
      trace_.addSpan(span);
    }
  }

  TraceThread& threadOf(const ThreadKey& key) {
    TraceThread*& thread = threads_[key];
    if (thread != nullptr) return *thread;
    if (first_ == nullptr) first_ = &trace_.addProcess();
    const auto& [pid, device, id, row] = key;
    const std::int64_t stream = id < std::numeric_limits<std::uint32_t>::max() ? id : -1;
    std::string name = device < 0 ? fmt::format("thread {}", id) : streamName(device, stream);
    if (const auto given = threadNames_.find({pid, id}); device < 0 && given != threadNames_.end())
      name += fmt::format(" ({})", given->second);
    if (!row.empty() && row != kNsightWork) name += fmt::format(" {}", row);
    thread = &trace_.addThread(*first_, row == kNsightWork ? TrackKind::Device : TrackKind::Thread, name);
    thread->place = device < 0 ? TrackPlace{.pid = pid, .tid = id} : TrackPlace{pid, -1, device, stream};
    thread->order = id;
    return *thread;
  }

  /// Each process that used a GPU is a rank, in the order of their GPUs. The others join the first.
  void makeRanks() {
    std::map<std::int64_t, std::pair<std::int64_t, std::int64_t>> busiest;  // By pid: spans, device.
    for (const auto& [key, thread] : threads_)
      if (thread->kind == TrackKind::Device)
        busiest[thread->place.pid] =
            std::max(busiest[thread->place.pid], {thread->spans, thread->place.device});
    std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> deviceOfStream;
    for (const auto& [key, thread] : threads_)
      if (thread->kind == TrackKind::Device)
        deviceOfStream[{thread->place.pid, thread->place.stream}] = thread->place.device;
    std::set<std::pair<std::int64_t, std::int64_t>> order;
    for (const auto& [pid, use] : busiest) order.emplace(use.second, pid);
    if (order.empty())
      for (const auto& [key, thread] : threads_) order.emplace(0, thread->place.pid);

    std::map<std::int64_t, TraceProcess*> processes;
    for (const auto& [device, pid] : order) {
      TraceProcess& process = processes.empty() ? *first_ : trace_.addProcess();
      processes[pid] = &process;
      process.baseNs = baseNs_;
      process.facts["pid"] = std::to_string(pid);
      if (!deviceName_.empty()) process.facts["gpu"] = deviceName_;
    }
    for (const auto& [key, thread] : threads_) {
      // Synchronization rows may say GPU 0 whatever the GPU, but a process's streams have numbers of their
      // own.
      if (TrackPlace& place = thread->place;
          place.device >= 0 && thread->kind != TrackKind::Device && busiest.contains(place.pid)) {
        const auto known = deviceOfStream.find({place.pid, place.stream});
        place.device = known != deviceOfStream.end() ? known->second : busiest[place.pid].second;
        thread->name = fmt::format("{} {}", streamName(place.device, place.stream), std::get<3>(key));
      }
      if (const auto own = processes.find(thread->place.pid); own != processes.end())
        thread->process = own->second;
      else
        thread->name = fmt::format("process {}: {}", thread->place.pid, thread->name);
    }
  }

  /// Nothing says when events were lost. It is usually the last buffers, which were never flushed.
  void markLosses() {
    for (const auto& [key, thread] : threads_)
      if (std::optional<std::int64_t>& cutAtNs = thread->process->cutAtNs; thread->kind == TrackKind::Device)
        cutAtNs = std::max(cutAtNs.value_or(thread->endNs), thread->endNs);
  }

  TraceSink& trace_;
  std::string path_;
  Database database_;
  std::map<std::string, std::set<std::string, std::less<>>, std::less<>> columns_;
  std::map<std::pair<std::int64_t, std::int64_t>, std::string> threadNames_;
  std::map<ThreadKey, TraceThread*> threads_;
  TraceProcess* first_ = nullptr;
  std::optional<std::int64_t> baseNs_;
  std::string deviceName_, damage_;
  bool lostEvents_ = false;
};

void readNsight(PeekableSource& /*bytes*/, TraceSink& trace) {
  const std::filesystem::path& path = trace.file().path;
  std::string start(kSqliteMagic.size(), 0);
  if (std::filesystem::is_regular_file(path))
    std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  if (start != kSqliteMagic)
    throw std::invalid_argument(fmt::format(
        "'{}' is an SQLite database that is compressed or piped. Decompress it into a file first.",
        path.string()));
  NsightReader(trace).read();
}

}  // namespace

TraceFormat nsightFormat() {
  return {"nsight", [](std::string_view head) { return head.starts_with(kSqliteMagic); }, readNsight};
}

}  // namespace weft

#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "profiler/import/import.h"
#include "storage/run/run_writer.h"

namespace weft {

/// Ranks that communicate, under the name that all of them know the group by.
struct TraceGroup {
  std::string description;
  int size = 0;
  std::vector<int> ranks;         ///< Empty if the trace does not say.
  std::int64_t lastEntered = -1;  ///< The last collective that this process posted, if the trace counts them.
};

/// What will be one rank of the run.
struct TraceProcess {
  ImportedFile* file = nullptr;
  std::optional<int> rank;  ///< If the trace says.
  int worldSize = 0;        ///< 0 if it does not.
  std::string host;  ///< Ranks that name the same one share a clock. If empty, only those of its file do.
  std::optional<std::int64_t> baseNs;   ///< Added to all its times.
  std::optional<std::int64_t> cutAtNs;  ///< Events from about here on are lost.
  bool hasAllCollectives = false;       ///< Since the process began.
  std::map<std::string, std::string> facts;
  std::map<std::string, TraceGroup, std::less<>> groups;
};

/// What will be one track. A format may fill it in until its file has been read.
struct TraceThread {
  std::uint32_t id = 0;  ///< Given by the trace.
  TraceProcess* process = nullptr;
  TrackKind kind = TrackKind::Thread;
  std::string name;
  std::int64_t order = 0;  ///< Among its rank's tracks.
  TrackPlace place;
  int part = -1;  ///< For those of its spans that have none.
  // Kept by the trace:
  std::int64_t spans = 0, endNs = std::numeric_limits<std::int64_t>::min();
};

/// Numbers that do not apply are -1. All text is UTF-8.
struct TraceSpan {
  TraceThread* thread = nullptr;
  std::string_view name, category;
  std::int64_t startNs = 0, durNs = 0;
  std::string_view arguments;  ///< A JSON object with no spaces, or empty.
  std::int64_t step = -1, correlation = -1;
  int microbatch = -1, part = -1, action = -1, peer = -1;
  std::string_view operation, group;  ///< Of a collective.
  std::int64_t sequence = -1, bytes = -1;
  bool instant = false;
  bool unfinished = false;  ///< It lasts until the end of its rank's events.
};

/// One end of an arrow, or a stop on the way. Points with the same `id` in a file are joined in time order.
struct FlowPoint {
  enum class Role : std::uint8_t { Start, Step, Finish };
  TraceThread* thread = nullptr;
  std::string_view name;
  std::uint64_t id = 0;
  std::int64_t timeNs = 0;
  Role role = Role::Start;
  bool bindsToNext = false;  ///< To the thread's next span, and not to the one around it.
  bool isEvent = true;       ///< False if it was part of a span's event.
};

/// Where a format puts what it reads, in any order. For each event, it calls countRead() and then one of the
/// functions that take or reject an event.
class TraceSink {
public:
  virtual ~TraceSink() = default;

  /// The file that is being read.
  virtual ImportedFile& file() = 0;
  virtual TraceProcess& addProcess() = 0;
  virtual TraceThread& addThread(TraceProcess& process, TrackKind kind, std::string name) = 0;
  virtual void warn(std::string message) = 0;

  /// Throws ImportCancelled when asked to stop.
  virtual void countRead() = 0;
  /// For a file that is not read as a stream of bytes.
  virtual void setFileFraction(double fraction) = 0;

  virtual void addSpan(const TraceSpan& span) = 0;
  /// The halves of a span. An end closes the latest open beginning of its `pairing`, by name if it can.
  virtual void addBegin(const TraceSpan& span, std::uint64_t pairing) = 0;
  virtual void addEnd(const TraceSpan& span, std::uint64_t pairing) = 0;
  virtual void addFlowPoint(const FlowPoint& point) = 0;
  /// One event may hold several samples.
  using Samples = std::vector<std::pair<std::string, double>>;
  virtual void addSamples(TraceThread& thread, std::int64_t timeNs, const Samples& samples) = 0;
  /// For an event that is stored as part of something else, such as a track's name.
  void countAbsorbed() { ++file().stored; }
  void reject(std::string_view reason) { ++file().rejected[std::string(reason)]; }
};

}  // namespace weft

#pragma once
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

enum class RunOrigin : std::uint8_t { Measured, Imported, Predicted };
enum class RunState : std::uint8_t { Running, Finished, Stopped, Failed };

/// `Main` is the thread that drives a rank, `Thread` any other, and `Device` a GPU stream. A rank's one
/// `Idle` track holds its idle intervals: the name is the cause and the peer is the rank that was waited for.
enum class TrackKind : std::uint8_t { Main, Thread, Device, Idle };

enum class IdleCause : std::uint8_t {
  PipelineFill,
  PipelineDrain,
  Encoder,     ///< Waiting for encoder work on another rank.
  SlowerRank,  ///< Waiting for a rank that had not yet arrived.
  Transfer,    ///< The part of a wait after everyone had posted.
  DataLoading,
  Checkpoint,
  Host,
  Unknown,
};
inline constexpr int kIdleCauseCount = 9;

/// The words that the run file and JSON use, such as "measured", "running" and "pipeline_fill".
std::string_view toString(RunOrigin origin);
std::string_view toString(RunState state);
std::string_view toString(TrackKind kind);
std::string_view toString(IdleCause cause);
/// Unknown for a word that this version does not know.
IdleCause idleCauseNamed(std::string_view word);
/// For people: "pipeline fill", "waiting for a slower rank".
std::string_view describe(IdleCause cause);

/// Meaningful only within one run. Name 0 is the empty string.
enum class NameId : std::uint32_t {};
enum class TrackId : std::int32_t {};
enum class ArgsId : std::int64_t {};  ///< 0 is none.

/// Steps `first` to `last`, both included; by default, all.
struct StepRange {
  std::int64_t first = 0, last = std::numeric_limits<std::int64_t>::max();
  bool operator==(const StepRange&) const = default;
};

/// What produced a run.
struct RunDescription {
  RunOrigin origin = RunOrigin::Measured;
  int ranks = 0;
  std::string label;
  std::string parent;  ///< The path of the run that this one was relaunched from.
  std::string jobPath;
  std::string jobText;                          ///< The job file, as launched.
  std::vector<std::string> overrides;           ///< KEY=VALUE, on top of `jobText`.
  std::map<std::string, std::string> settings;  ///< Resolved keys, such as "layout.pp"; see jobSettings().
  std::map<std::string, std::string> versions;  ///< The writer adds "weft" and "sqlite".
};

struct RunInfo : RunDescription {
  RunState state = RunState::Running;  ///< Failed if the writer died without finishing.
  std::string message;                 ///< Why it failed or stopped.
  /// The ranks that were recorded, in order. `ranks` is above them all, but an import may have gaps.
  std::vector<int> rankIds;
  std::vector<std::string> warnings;  ///< What to know before trusting the figures.
  std::int64_t createdNs = 0;
  std::int64_t startNs = 0, endNs = 0;  ///< The extent of all spans; both 0 with none.
  std::int64_t spans = 0;               ///< Idle intervals are not counted.
  std::int64_t lostRecords = 0;
  std::int64_t revision = 0;  ///< Grows whenever something is added.
};

/// Takes a host's clock to the run's: raw + offsetNs + drift·(raw − referenceNs).
struct ClockCorrection {
  std::int64_t offsetNs = 0, referenceNs = 0;
  double drift = 0;

  std::int64_t toRun(std::int64_t rawNs) const {
    return rawNs + offsetNs + static_cast<std::int64_t>(drift * static_cast<double>(rawNs - referenceNs));
  }
  /// The inverse, to within a few nanoseconds.
  std::int64_t toRaw(std::int64_t runNs) const {
    const std::int64_t shifted = runNs - offsetNs;
    return shifted -
           static_cast<std::int64_t>(drift / (1 + drift) * static_cast<double>(shifted - referenceNs));
  }
};

struct TrackRow {
  TrackId id{};
  int rank = 0;
  TrackKind kind = TrackKind::Main;
  std::string name, host;
  int depths = 0;  ///< Rows that it needs; the spans of one row never overlap.
};

/// A span as stored, with its texts as ids. Numbers that do not apply are -1.
struct NewSpan {
  TrackId track{};
  int depth = 0;  ///< It goes deeper if it starts before the last span of this depth ends.
  NameId name{}, category{};
  std::int64_t startNs = 0, durNs = 0;  ///< Written on its host's clock, and read on the run's.
  std::int64_t step = -1;
  int microbatch = -1, part = -1, action = -1;
  /// The engine's kind of traffic, or else the operation: "all_reduce", "all_gather", "reduce_scatter",
  /// "all_to_all", "broadcast", "reduce", "send", "recv" or any other word.
  NameId traffic{};
  int peer = -1;  ///< A rank of the job, not a position in the communicator.
  /// `bytes` is the whole buffer, the larger of input and output.
  std::int64_t communicator = -1, sequence = -1, bytes = -1;
  bool unfinished = false;
  bool instant = false;           ///< A point in time, with no duration.
  std::int64_t correlation = -1;  ///< Shared, within a rank, by a launch and the device work that it caused.
  ArgsId arguments{};
};

/// Where a stored span lies.
struct SpanRef {
  std::int64_t lane = 0, startNs = 0, id = 0;
};

struct Communicator {
  std::int64_t id = 0;  ///< The same on all ranks, and above 0.
  std::string name;
  int size = 0;
  std::vector<int> ranks;  ///< By position; -1 or left off where not known.
};

/// A span with all its details. Numbers that do not apply are -1.
struct SpanRow {
  int rank = 0;
  TrackId track{};
  int depth = 0;
  std::string name;
  /// From the engine: "compute", "post", "wait", "data", "checkpoint" or "host". Idle intervals have "idle".
  std::string category;
  std::int64_t startNs = 0, durNs = 0;
  std::int64_t step = -1;
  int microbatch = -1, part = -1, action = -1;
  std::string traffic;
  int peer = -1;
  std::int64_t communicator = -1, sequence = -1, bytes = -1;
  bool unfinished = false;  ///< It never ended, and is drawn to the end of what was recorded.
  bool instant = false;
  std::int64_t correlation = -1;
  std::string arguments;  ///< A JSON object, or empty.
};

/// A step ends when its last rank does, and the next starts there. Figures that were not finite are NaN.
struct StepRow {
  std::int64_t step = 0, startNs = 0, endNs = 0;
  double loss = 0, gradNorm = 0, learningRate = 0;
  std::int64_t tokens = 0, targets = 0;  ///< Write -1 if not known; that reads as 0.
  bool skipped = false;

  std::int64_t durNs() const { return endNs - startNs; }
};

struct IdleRow {
  std::int64_t step = 0;
  int rank = 0;
  std::int64_t startNs = 0, durNs = 0;
  IdleCause cause = IdleCause::Unknown;
  int peer = -1;  ///< The rank that was waited for.
  bool operator==(const IdleRow&) const = default;
};

/// One rank in one step, or summed over several.
struct RankStepRow {
  std::int64_t step = 0;
  int rank = 0;
  int stage = -1;                                ///< The first LLM part that it ran.
  std::int64_t firstWorkNs = 0, lastWorkNs = 0;  ///< The extent of its compute and transfers; 0 with none.
  std::int64_t computeNs = 0, idleNs = 0;        ///< They add up to the step.
  std::int64_t transferNs = 0;                   ///< The part of `idleNs` that is exposed communication.
};

/// Time that a rank spent on one thing. A rank's rows of one step add up to the step.
struct TimeRow {
  std::int64_t step = 0;
  int rank = 0;
  bool idle = false;
  std::string name;  ///< A compute span's name, or an idle cause's word.
  int peer = -1;
  std::int64_t durNs = 0;
};

struct LoadRow {
  std::int64_t step = 0;
  int rank = 0, microbatch = 0;
  std::string part;  ///< "llm" or an encoder's name.
  std::int64_t samples = 0, tokens = 0;
  double cost = 0;
  std::int64_t tokensBefore = 0;  ///< Had nothing been reordered.
  double costBefore = 0;
};

struct TransferRow {
  std::int64_t step = 0;
  std::string kind;
  int srcRank = 0, dstRank = 0;
  std::int64_t bytes = 0;
};

struct CounterRow {
  std::string name;
  int rank = 0;
  std::int64_t step = -1, timeNs = 0;
  double value = 0;
};

struct LogRow {
  std::int64_t id = 0;  ///< Given by the writer, growing from 1.
  std::int64_t timeNs = 0;
  int rank = -1;      ///< -1 is the launcher.
  std::string level;  ///< "info", "warning" or "error".
  std::string message;
};

struct FactRow {
  int rank = 0;
  std::string key, value;
};

struct CheckpointRow {
  std::int64_t nextStep = 0, timeNs = 0;
  std::string folder;
};

/// Records of a rank that are missing, somewhere between two times.
struct LossRow {
  int rank = 0;
  std::int64_t startNs = 0, endNs = 0;
  std::optional<std::int64_t> records;
  std::string reason;
};

}  // namespace weft

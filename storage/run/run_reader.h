#pragma once
#include <filesystem>
#include <functional>
#include <memory>
#include <stop_token>
#include <variant>

#include "storage/run/analysis_rows.h"
#include "storage/run/run_types.h"
#include "storage/run/timeline.h"

namespace weft {

struct SqlBlob {
  std::string bytes;
  bool operator==(const SqlBlob&) const = default;
};
using SqlValue = std::variant<std::monostate, std::int64_t, double, std::string, SqlBlob>;

struct SqlResult {
  std::vector<std::string> columns;
  std::vector<std::vector<SqlValue>> rows;
  bool truncated = false;  ///< There were more rows than asked for.
  bool cancelled = false;
};

struct SpanScan {
  int rank = 0;
  std::int64_t startNs = std::numeric_limits<std::int64_t>::min(),
               endNs = std::numeric_limits<std::int64_t>::max();
  bool host = true, device = true;  ///< Which tracks.
  /// If set, only those host spans that have a correlation, or one of these as their name or category.
  std::optional<std::vector<NameId>> hostTexts;
};

/// Reads a run file, finished or still being written, and never changes it. Each call sees the latest commit.
/// Use one reader from one thread at a time; opening another is cheap. Damage throws std::invalid_argument.
class RunReader {
public:
  /// Throws std::invalid_argument, with the cause, for a missing, foreign, damaged or newer file.
  explicit RunReader(const std::filesystem::path& path);
  /// Every name, message and other text that is read passes through `filter`, a query's results too.
  RunReader(const std::filesystem::path& path, std::function<std::string(std::string_view)> filter);
  ~RunReader();
  RunReader(RunReader&&) noexcept;
  RunReader& operator=(RunReader&&) noexcept;

  const std::filesystem::path& path() const;
  /// All calls that `reads` makes on this reader see the same commit.
  void snapshot(const std::function<void()>& reads) const;

  RunInfo info() const;
  std::map<std::string, std::string> metadata() const;
  std::vector<FactRow> facts() const;
  std::vector<CheckpointRow> checkpoints() const;
  std::vector<LossRow> losses() const;
  std::vector<Communicator> communicators() const;
  /// The newest `limit` lines whose id is above `afterId`, oldest first.
  std::vector<LogRow> logs(std::int64_t afterId = 0, std::int64_t limit = 10000) const;

  std::vector<StepRow> steps(StepRange range = {}) const;
  std::vector<RankStepRow> rankSteps(StepRange range = {}) const;
  std::vector<LoadRow> loads(StepRange range = {}) const;
  /// Summed over each step's microbatches, in the order of steps.
  std::vector<LoadRow> rankLoads(StepRange range = {}) const;
  /// For all ranks if `rank` is -1.
  std::vector<IdleRow> idle(StepRange range = {}, int rank = -1) const;
  std::vector<std::string> counterNames() const;
  std::vector<CounterRow> counters(std::string_view name, StepRange range = {}) const;
  /// Each step's largest value among the ranks; NaN if any is.
  std::map<std::int64_t, double> counterPeaks(std::string_view name, StepRange range = {}) const;

  /// The first and the last finished step in a range.
  std::optional<StepRange> finishedSteps(StepRange range = {}) const;
  /// Summed over each step's ranks; `rank` is -1.
  std::vector<RankStepRow> stepTotals(StepRange range = {}) const;
  // These cost what one step holds, however long the run is.
  std::vector<ExchangeRow> exchanges(std::int64_t step) const;
  void visitSamples(std::int64_t step, const std::function<void(const SampleRow&)>& visit) const;
  /// For all ranks if `rank` is -1. The rows' names are left empty.
  std::vector<CounterRow> stepCounters(std::string_view name, std::int64_t step, int rank = -1) const;

  // Sums over the finished steps of a range; `step` and `microbatch` are -1.
  std::vector<RankStepRow> rankTotals(StepRange range = {}) const;
  std::vector<TimeRow> timeTotals(StepRange range = {}) const;
  /// The same sums twice: over all peers, and over all ranks. With both kept apart there can be ranks² rows.
  struct TimeMargins {
    std::vector<TimeRow> byRank, byPeer;
  };
  TimeMargins timeMargins(StepRange range = {}) const;
  std::vector<LoadRow> loadTotals(StepRange range = {}) const;
  std::vector<TransferRow> transferTotals(StepRange range = {}) const;
  std::vector<CollectiveTotal> collectiveTotals(StepRange range = {}) const;
  std::vector<CriticalRow> criticalTotals(StepRange range = {}) const;

  std::vector<CriticalRow> criticalPath(StepRange range = {}) const;
  /// Empty for a run with no kernels.
  std::vector<DeviceTotalRow> deviceTotals() const;
  /// Over all ranks and the whole run, longest first.
  std::vector<KernelRow> kernelTotals(std::int64_t limit) const;

  std::vector<TrackRow> tracks() const;
  /// Costs what the screen shows, however many spans the window holds.
  Timeline timeline(const TimelineQuery& query) const;
  /// The span of that row that starts at or covers `timeNs`.
  std::optional<SpanRow> spanAt(TrackId track, int depth, std::int64_t timeNs) const;
  /// Up to `limit` spans of one rank that touch the window, by start; no idle intervals.
  std::vector<SpanRow> spans(int rank, std::int64_t startNs, std::int64_t endNs, std::int64_t limit = 100000,
                             int maxDepth = std::numeric_limits<int>::max()) const;

  /// Every name and category, indexed by NameId.
  std::vector<std::string> names() const;
  /// Streams a rank's spans, one track and depth after another and each in time order; no idle intervals.
  void scan(const SpanScan& which, const std::function<void(const NewSpan&, TrackKind)>& visit) const;

  /// Runs one statement that only reads; anything else, and bad SQL, throws std::invalid_argument.
  /// Another thread cancels it through `stop`.
  SqlResult query(std::string_view sql, std::int64_t maxRows = std::numeric_limits<std::int64_t>::max(),
                  const std::stop_token& stop = {}) const;
  /// The same without keeping rows: `onRow` gets the column names and each row, and returns false to stop.
  using RowHandler = std::function<bool(const std::vector<std::string>&, const std::vector<SqlValue>&)>;
  SqlResult streamQuery(std::string_view sql, const RowHandler& onRow,
                        const std::stop_token& stop = {}) const;

private:
  friend class RunWriter;
  friend class SpanFinder;
  struct State;
  explicit RunReader(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace weft

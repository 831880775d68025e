#pragma once
#include <filesystem>
#include <memory>

#include "storage/run/run_types.h"

namespace weft {

/// A span on its way into the file. Times are on its host's clock; numbers that do not apply are -1.
struct NewSpan {
  TrackId track{};
  int depth = 0;  ///< It goes deeper if it starts before the last span of this depth ends.
  NameId name{}, category{};
  std::int64_t startNs = 0, durNs = 0;
  std::int64_t step = -1;
  int microbatch = -1, part = -1, action = -1;
  NameId traffic{};
  int peer = -1;
  std::int64_t communicator = -1, sequence = -1, bytes = -1;
  bool unfinished = false;
};

/// Writes a new run file. Readers see what was added at each commit(). Use it from one thread at a time.
/// A failed write throws std::runtime_error and leaves the file as of the last commit.
class RunWriter {
public:
  /// Throws std::invalid_argument if `path` exists or cannot be created; it never overwrites.
  RunWriter(const std::filesystem::path& path, const RunDescription& description);
  /// Marks the run as failed unless finish() was called.
  ~RunWriter();
  RunWriter(const RunWriter&) = delete;
  RunWriter& operator=(const RunWriter&) = delete;

  const std::filesystem::path& path() const;
  int ranks() const;

  NameId intern(std::string_view text);
  /// Optional, and before the host's first track.
  void addHost(std::string_view name, const ClockCorrection& clock);
  TrackId addTrack(int rank, TrackKind kind, std::string_view name, std::string_view host = {});
  /// Spans of one track and depth should come in time order.
  void addSpan(const NewSpan& span);

  // These have times on the run's clock.
  void addIdle(const IdleRow& idle);
  void addStep(const StepRow& step);
  void addRankStep(const RankStepRow& row);
  void addTime(const TimeRow& row);
  /// Loads and transfers with the same key add up.
  void addLoad(const LoadRow& load);
  void addTransfer(const TransferRow& transfer);
  void addCounter(const CounterRow& counter);
  void addLog(const LogRow& log);
  void addCheckpoint(const CheckpointRow& checkpoint);
  void addLoss(const LossRow& loss);
  void setFact(const FactRow& fact);
  /// Any further key of the `metadata` view.
  void setMetadata(std::string_view key, std::string_view value);

  /// Call it at least once a minute, also with nothing new: it tells other machines that the run is alive.
  void commit();
  /// Commits, completes the zoom levels and leaves one plain file. Nothing can be added afterwards.
  void finish(RunState state, std::string_view message = {});

private:
  struct State;
  State& open();
  std::filesystem::path path_;
  int ranks_;
  std::unique_ptr<State> state_;
};

}  // namespace weft

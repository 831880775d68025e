#pragma once
#include <filesystem>
#include <memory>

#include "storage/run/run_reader.h"

namespace weft {

/// Where a track ran; -1 where that is not known.
struct TrackPlace {
  std::int64_t pid = -1, tid = -1, device = -1, stream = -1;
};

enum class WriteMode : std::uint8_t {
  Live,  ///< Each commit also extends the zoom levels, for readers that watch.
  Bulk,  ///< Zoom levels are built once, by finish().
  /// As Bulk, but faster, for a file that nobody opens before finish() and that is thrown away after a
  /// failure.
  Alone,
};

/// Writes a new run file. Readers see what was added at each commit(). Use it from one thread at a time.
/// A failed write throws std::runtime_error and leaves the file as of the last commit.
class RunWriter {
public:
  /// Throws std::invalid_argument if `path` exists or cannot be created; it never overwrites.
  RunWriter(const std::filesystem::path& path, const RunDescription& description,
            WriteMode mode = WriteMode::Live);
  /// Marks the run as failed unless finish() was called.
  ~RunWriter();
  RunWriter(const RunWriter&) = delete;
  RunWriter& operator=(const RunWriter&) = delete;

  const std::filesystem::path& path() const;
  int ranks() const;
  /// The size of the job, if not all of its ranks may have been recorded. Ranks come to be with their tracks.
  void setWorldSize(int ranks);
  /// Sees all that was added up to now, committed or not. It must not be used after finish().
  RunReader reader();

  NameId intern(std::string_view text);
  /// Optional, and before the host's first track.
  void addHost(std::string_view name, const ClockCorrection& clock);
  /// Adds to a host's offset, after its spans and counters were added. An uncertainty of -1 marks a guess.
  void shiftHost(std::string_view name, std::int64_t offsetNs, std::int64_t uncertaintyNs);
  TrackId addTrack(int rank, TrackKind kind, std::string_view name, std::string_view host = {},
                   const TrackPlace& place = {});
  ArgsId addArguments(std::string_view jsonObject);
  /// Spans of one track and depth should come in time order.
  SpanRef addSpan(const NewSpan& span);
  void addFlow(const SpanRef& from, const SpanRef& to, NameId name);
  /// Ranks may each add what they know of the same one.
  void addCommunicator(const Communicator& communicator);

  // These have times on the run's clock.
  void addIdle(const IdleRow& idle);
  void addStep(const StepRow& step);
  void addRankStep(const RankStepRow& row);
  void addTime(const TimeRow& row);
  void addDeviceTotal(const DeviceTotalRow& row);
  void addKernel(const KernelRow& row);
  void addCollective(const CollectiveRow& row);
  void addCritical(const CriticalRow& row);
  void addSample(const SampleRow& row);
  /// Exchanges, loads and transfers with the same key add up.
  void addExchange(const ExchangeRow& row);
  void addLoad(const LoadRow& load);
  void addTransfer(const TransferRow& transfer);
  void addCounter(const CounterRow& counter);
  void addLog(const LogRow& log);
  void addCheckpoint(const CheckpointRow& checkpoint);
  void addLoss(const LossRow& loss);
  void setFact(const FactRow& fact);
  /// Shown with every summary of the run.
  void addWarning(std::string_view message);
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

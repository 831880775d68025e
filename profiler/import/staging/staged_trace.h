#pragma once
#include <deque>

#include "profiler/import/staging/external_sort.h"
#include "profiler/import/staging/step_ranges.h"
#include "profiler/import/staging/trace_sink.h"

namespace weft {

/// Holds events, on disk if there are many, until their ranks, clocks and order are known. Only their names
/// and arguments go into the run at once.
class StagedTrace final : public TraceSink {
public:
  /// `onWork` is called every few thousand events, with the share of the file or of the storing that is done
  /// if that is known, and may throw.
  using OnWork = std::function<void(std::optional<double>)>;
  StagedTrace(RunWriter& writer, const ImportOptions& options, OnWork onWork);

  /// The file must stay where it is.
  void beginFile(ImportedFile& file);
  /// Forgets a file that turned out to be no trace before any event was taken.
  void abandonFile();
  std::deque<TraceProcess>& processes() { return processes_; }
  std::vector<std::string>& warnings() { return warnings_; }
  /// Writes everything. Each process must have its rank and host by now.
  void store();

  ImportedFile& file() override { return *file_; }
  TraceProcess& addProcess() override;
  TraceThread& addThread(TraceProcess& process, TrackKind kind, std::string name) override;
  void warn(std::string message) override { warnings_.push_back(std::move(message)); }
  void countRead() override;
  void setFileFraction(double fraction) override { fileFraction_ = fraction; }
  void addSpan(const TraceSpan& span) override;
  void addBegin(const TraceSpan& span, std::uint64_t pairing) override { addHalf(span, pairing, true); }
  void addEnd(const TraceSpan& span, std::uint64_t pairing) override { addHalf(span, pairing, false); }
  void addFlowPoint(const FlowPoint& point) override;
  void addSamples(TraceThread& thread, std::int64_t timeNs, const Samples& samples) override;

  /// A span, or a flow's point among the spans of its thread. `span.track` is the thread's id.
  struct Item {
    NewSpan span;
    std::uint8_t events = 1;  ///< How many of the file's it stands for.
    bool isFlow = false, bindsToNext = false;
    FlowPoint::Role role{};

    /// A span comes before those inside it, and a point before or after the spans that start with it.
    std::tuple<TrackId, std::int64_t, std::int64_t> sortKey() const {
      constexpr std::int64_t kFirst = std::numeric_limits<std::int64_t>::min();
      const std::int64_t place = bindsToNext       ? kFirst
                                 : isFlow          ? 1
                                 : span.unfinished ? kFirst + 1
                                                   : -span.durNs;
      return {span.track, span.startNs, place};
    }
  };

private:
  struct Half {
    NewSpan span;
    std::uint64_t pairing = 0;
    std::int64_t argumentsAt = 0;
    std::uint32_t argumentBytes = 0;
    bool begins = false;
    std::pair<std::uint64_t, std::int64_t> sortKey() const { return {pairing, span.startNs}; }
  };
  struct Sample {
    std::uint32_t thread = 0, name = 0;
    std::int64_t timeNs = 0;
    double value = 0;
    std::pair<std::uint32_t, std::uint32_t> sortKey() const { return {name, thread}; }
  };

  bool acceptsTimes(std::int64_t startNs, std::int64_t durNs);
  NewSpan staged(const TraceSpan& span);
  void addHalf(const TraceSpan& span, std::uint64_t pairing, bool begins);
  void pairHalves();
  void closeHalf(const Half& begin, const Half* end);
  void storeSamples();
  void storeCommunicators();
  std::uint64_t inThisFile(std::uint64_t id) const;

  RunWriter& writer_;
  OnWork onWork_;
  std::size_t memoryBytes_;
  StepRanges stepRanges_;
  ImportedFile* file_ = nullptr;
  std::uint64_t fileNumber_ = 0;
  std::optional<double> fileFraction_;
  std::deque<TraceProcess> processes_;
  std::deque<TraceThread> threads_;
  std::vector<std::string> warnings_;
  std::map<std::string, std::int64_t, std::less<>> communicators_;
  std::map<std::string, std::uint32_t> counterNames_;
  ExternalSort<Item> items_;
  ExternalSort<Half> halves_;
  ExternalSort<Sample> samples_;
  ScratchFile halfArguments_;
};

}  // namespace weft

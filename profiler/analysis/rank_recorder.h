#pragma once
#include <array>
#include <map>
#include <set>

#include "profiler/analysis/activity.h"
#include "profiler/analysis/collector.h"
#include "profiler/capture/clock_map.h"
#include "profiler/capture/spool_records.h"
#include "profiler/capture/step_digest.h"

namespace weft {

/// Writes what one rank reports into a run, and keeps what is needed to explain its next step.
class RankRecorder final : public ReplayObserver {
public:
  /// Logs and checkpoints are also added to `news`. `activity` holds the spans that it keeps.
  RankRecorder(RunWriter& writer, int rank, RankActivity& activity, Collector::News& news)
      : writer_(writer), rank_(rank), activity_(activity), news_(news) {}

  void reportedAt(std::int64_t timeNs) override { reportNs_ = timeNs; }
  void begin(SpanTrack track, const SpanInfo& span, std::int64_t timeNs) override;
  void end(SpanTrack track, std::int64_t timeNs) override;
  void stepFinished(const StepResult& result) override;
  void load(const LoadInfo& load) override;
  void sample(const SampleInfo& sample) override;
  void transfer(std::int64_t step, std::string_view traffic, int toRank, std::int64_t bytes) override;
  void counter(std::int64_t step, std::string_view name, double value) override;
  void fact(std::string_view key, std::string_view value) override;
  void log(LogLevel level, std::string_view message) override;
  void checkpointSaved(std::int64_t nextStep, std::string_view folder) override;
  void loaderSpan(const LoaderSpan& span) override;
  void digest(const StepDigest& digest) override { digests_.insert_or_assign(digest.step, digest); }
  void gap(int stream) override;
  std::int64_t onRunClock(std::int64_t rawNs) const override {
    return clock_ != nullptr ? clock_->toRun(rawNs) : rawNs;
  }

  /// It must outlive this.
  void setClock(const ClockMap& clock) { clock_ = &clock; }
  /// Before the first span.
  void setHost(std::string_view host) { host_ = host; }
  /// Records are missing after those seen so far: from the time that it returns, the rank's time has no known
  /// cause, and steps no longer wait for it.
  std::int64_t noteLoss();
  bool isGone() const { return activity_.lostFromNs != kNeverEnded; }

  /// Steps that it has reported and that are not yet written.
  const std::map<std::int64_t, StepResult>& steps() const { return steps_; }
  /// The newest that it has reported, or -1.
  std::int64_t reportedStep() const { return reportedStep_; }
  bool hadGap() const { return hadGap_; }
  /// Null if the rank made none for that step.
  const StepDigest* digestOf(std::int64_t step) const;
  /// Whether spans of the step were discarded, or not fetched.
  bool lacksSpans(std::int64_t step) const;
  /// The newest step whose spans have all been seen, judging by those of a later one.
  std::int64_t spansPassedStep() const;
  /// Lets go of what only this step and earlier ones needed.
  void forget(const StepRow& step);
  std::optional<SpanRow> openSpan() const;
  const std::string& lastError() const { return lastError_; }
  std::int64_t lastTimeNs() const { return lastTimeNs_; }
  /// Writes the spans that are still open as unfinished.
  void closeSpans(std::int64_t timeNs);

private:
  struct Track {
    TrackId id{};
    std::vector<std::size_t> open;  ///< Indices into the track's spans.
    std::int64_t lastNs = 0, step = -1;
  };
  std::vector<ActionSpan>& spansOf(SpanTrack track);
  std::int64_t advance(Track& track, std::int64_t timeNs);
  void close(SpanTrack track, std::int64_t timeNs, bool unfinished);
  std::string_view keep(std::string_view text);

  RunWriter& writer_;
  int rank_;
  RankActivity& activity_;
  Collector::News& news_;
  std::vector<ActionSpan> loaderSpans_;
  std::array<Track, kSpanTracks> tracks_;
  std::map<std::string_view, Track> loaderTracks_;
  std::set<std::string, std::less<>> texts_;
  std::map<std::int64_t, StepResult> steps_;
  std::map<std::int64_t, StepDigest> digests_;
  const ClockMap* clock_ = nullptr;
  bool hadGap_ = false;
  std::string host_, lastError_;
  std::int64_t reportNs_ = 0, lastTimeNs_ = 0, reportedStep_ = -1;
};

std::string_view toString(LogLevel level);

}  // namespace weft

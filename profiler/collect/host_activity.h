#pragma once
#include <deque>

#include "profiler/capture/capture_events.h"
#include "profiler/collect/process_tracks.h"

namespace weft::capture {

/// What a thread was in at some moment.
struct Cause {
  std::string_view range, actionName;
  int microbatch = -1, action = -1;
};

/// A process's ranges, steps and counters. It remembers them for a while, to say what caused device work.
class HostActivity {
public:
  explicit HostActivity(ProcessTracks& tracks) : tracks_(tracks) {}

  void take(int stream, const Thread& event);
  void take(int stream, const RangePush& event);
  void take(int stream, const ActionPush& event);
  void take(int stream, const RangePop& event);
  void take(int stream, const RangeStart& event);
  void take(int stream, const RangeEnd& event);
  void take(int stream, const Mark& event);
  void take(int stream, const Counter& event);
  void take(int stream, const StepBegin& event);
  void take(int stream, const StepEnd& event);
  /// A step that was captured only in part is no step.
  void pause(std::int64_t timeNs);

  /// Writes what has settled.
  void settle();
  /// Ends what is still open, as unfinished. A program that ends in good order ends its last step.
  void close(std::int64_t timeNs, bool orderly);

  std::int64_t stepAt(std::int64_t timeNs) const;
  /// What a thread lacks is taken from the main one, since autograd launches from threads of its own.
  Cause causeAt(std::int64_t thread, std::int64_t timeNs) const;

private:
  struct Range {
    int domain = 0, level = 0, depth = 0;
    std::int64_t startNs = 0;
    std::string_view name;
    int microbatch = -1, action = -1;
  };
  struct ThreadState {
    std::vector<Range> open;
    std::deque<std::pair<std::int64_t, Cause>> history;
  };
  struct Waiting {
    std::int64_t pass = 0;
    TrackKey track;
    NewSpan span;
  };
  void push(int stream, Range range);
  void write(std::int64_t thread, const Range& range, std::int64_t endNs, bool unfinished);
  void write(const TrackKey& track, std::string_view name, NewSpan span);
  void closeThread(std::int64_t thread, std::int64_t timeNs);
  void endStep(std::int64_t timeNs, bool unfinished);
  Cause ownCauseAt(std::int64_t thread, std::int64_t timeNs) const;
  static void remember(ThreadState& state, std::int64_t timeNs);
  std::string_view keep(std::string_view text);

  ProcessTracks& tracks_;
  std::map<int, std::int64_t> threadOfStream_;
  std::map<std::int64_t, ThreadState> threads_;
  std::map<std::int64_t, Range> started_;
  std::deque<std::pair<std::int64_t, std::int64_t>> steps_;  ///< From each time on, the step or -1.
  std::deque<Waiting> spans_;
  std::deque<std::pair<std::int64_t, CounterRow>> counters_;
  std::set<std::string, std::less<>> texts_;
};

}  // namespace weft::capture

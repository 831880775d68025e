#pragma once
#include <array>
#include <atomic>

#include "profiler/capture/capture_events.h"
#include "profiler/inject/fast_clock.h"

namespace weft::capture {

/// What one thread records, without a lock. When the thread ends, another takes it over.
class ThreadLog {
public:
  ThreadLog(SpoolWriter& spool, int stream, const std::atomic<bool>& capturing, bool useTicks)
      : stream_(spool, stream), capturing_(capturing), clock_(useTicks) {}

  /// Makes it the calling thread's.
  void adopt();
  std::int64_t thread() const { return thread_; }
  bool capturing() const { return capturing_.load(std::memory_order_relaxed); }
  Time now() { return {clock_.now()}; }

  template <class E>
  void write(const E& event) {
    if (!announced_) [[unlikely]]
      announce();
    append(stream_, event);
  }

  /// These return the range's level, counted from 0; pop() gives -1 if none is open.
  int push(int domain, const char* name) {
    return open(domain, [&](int level) { write(RangePush{now(), domain, level, textOf(name)}); });
  }
  int pushAction(const char* name, int microbatch, int action) {
    return open(kActionDomain,
                [&](int level) { write(ActionPush{now(), level, microbatch, action, textOf(name)}); });
  }
  int pop(int domain) {
    Stack& stack = stacks_[domain];
    if (stack.open == 0) return -1;
    const int level = --stack.open;
    if (level < stack.written) {
      stack.written = level;
      write(RangePop{now(), domain, level});
    }
    return level;
  }
  void mark(const char* name) {
    if (capturing()) write(Mark{now(), textOf(name)});
  }

  static Text textOf(const char* text) { return text != nullptr ? text : ""; }

private:
  /// A range that was begun in a window must be ended even after the window.
  struct Stack {
    int open = 0, written = 0;
  };
  int open(int domain, const auto& writeBegin) {
    Stack& stack = stacks_[domain];
    if (capturing()) {
      writeBegin(stack.open);
      stack.written = stack.open + 1;
    }
    return stack.open++;
  }
  void announce();

  SpoolStream stream_;
  const std::atomic<bool>& capturing_;
  FastClock clock_;
  std::int64_t thread_ = 0;
  bool announced_ = false;
  std::array<Stack, kDomains> stacks_{};
};

}  // namespace weft::capture

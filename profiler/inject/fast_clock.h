#pragma once
#include <algorithm>
#include <cstdint>

namespace weft::capture {

/// CLOCK_REALTIME.
std::int64_t realTimeNs();

/// CLOCK_REALTIME for one thread, at half the cost: it asks the system once a millisecond, and counts the
/// processor's ticks in between. It never goes back.
class FastClock {
public:
  /// Whether the kernel itself trusts the ticks. If not, every reading asks the system.
  static bool ticksAreSteady();
  explicit FastClock(bool useTicks) : useTicks_(useTicks) {}

  std::int64_t now() {
    const std::uint64_t elapsed = ticks() - anchorTicks_;
    const std::int64_t timeNs = elapsed < trustedTicks_
                                    ? anchorNs_ + static_cast<std::int64_t>((elapsed * scaledRate_) >> kShift)
                                    : askSystem();
    return lastNs_ = std::max(lastNs_, timeNs);
  }

private:
  static constexpr int kShift = 32;
  static std::uint64_t ticks() {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
  }
  std::int64_t askSystem();

  std::uint64_t anchorTicks_ = 0, trustedTicks_ = 0, scaledRate_ = 0;
  std::int64_t anchorNs_ = 0, lastNs_ = 0;
  double nsPerTick_ = 0;
  bool useTicks_;
};

}  // namespace weft::capture

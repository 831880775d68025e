#include "profiler/inject/fast_clock.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <ctime>
#include <string_view>

namespace weft::capture {
namespace {

constexpr std::int64_t kAnchorEveryNs = 1'000'000;
/// A reading that took longer was interrupted, and ties no tick to a time.
constexpr std::uint64_t kQuickReadingTicks = 1000;
/// Two rates in a row must agree this well, which they do not when the clock was set between them.
constexpr double kRateTolerance = 2e-4;

}  // namespace

std::int64_t realTimeNs() {
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

bool FastClock::ticksAreSteady() {
  const int file =
      open("/sys/devices/system/clocksource/clocksource0/current_clocksource", O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  std::array<char, 8> name{};
  const bool steady =
      read(file, name.data(), name.size() - 1) > 0 && std::string_view(name.data()) == "tsc\n";
  close(file);
  return steady && ticks() != 0;
}

std::int64_t FastClock::askSystem() {
  const std::uint64_t before = ticks();
  const std::int64_t timeNs = realTimeNs();
  if (!useTicks_ || (trustedTicks_ == 0 && std::abs(timeNs - anchorNs_) < kAnchorEveryNs)) return timeNs;
  const std::uint64_t took = ticks() - before;
  if (took > kQuickReadingTicks) return timeNs;

  const std::uint64_t middle = before + took / 2;
  const double rate = static_cast<double>(timeNs - anchorNs_) / static_cast<double>(middle - anchorTicks_);
  const bool steady = std::abs(rate - nsPerTick_) < kRateTolerance * rate;
  trustedTicks_ = steady ? static_cast<std::uint64_t>(kAnchorEveryNs / rate) : 0;
  scaledRate_ = steady ? static_cast<std::uint64_t>(std::ldexp(rate, kShift)) : 0;
  nsPerTick_ = rate;
  anchorTicks_ = middle;
  anchorNs_ = timeNs;
  return timeNs;
}

}  // namespace weft::capture

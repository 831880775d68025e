#include "profiler/import/json/decimal.h"

#include <algorithm>
#include <limits>

namespace weft {
namespace {

constexpr std::uint64_t kLargest = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t kMaxExponent = 100000, kDigitsThatFit = 18;

std::string_view takeDigits(std::string_view& text) {
  std::size_t count = 0;
  while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

/// Returns whether the sign is minus.
bool takeSign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  return negative;
}

}  // namespace

std::optional<std::int64_t> scaledDecimal(std::string_view text, int shift) {
  const bool negative = takeSign(text);
  const std::string_view whole = takeDigits(text);
  std::string_view fraction;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    fraction = takeDigits(text);
  }
  if (whole.empty() && fraction.empty()) return std::nullopt;

  std::int64_t kept = std::ssize(whole) + shift;  // How many digits come before the result's point.
  if (text.starts_with('e') || text.starts_with('E')) {
    text.remove_prefix(1);
    const bool down = takeSign(text);
    const std::string_view digits = takeDigits(text);
    if (digits.empty()) return std::nullopt;
    std::int64_t exponent = 0;
    for (const char digit : digits) exponent = std::min(exponent * 10 + (digit - '0'), kMaxExponent);
    kept += down ? -exponent : exponent;
  }
  if (!text.empty()) return std::nullopt;
  if (kept < 0) return 0;

  const auto digitAt = [&](std::size_t index) -> std::uint64_t {
    if (index < whole.size()) return static_cast<std::uint64_t>(whole[index] - '0');
    index -= whole.size();
    return index < fraction.size() ? static_cast<std::uint64_t>(fraction[index] - '0') : 0;
  };
  std::uint64_t value = 0;
  std::size_t at = 0;
  for (const char digit : whole.substr(0, static_cast<std::size_t>(std::min(kept, kDigitsThatFit)))) {
    value = value * 10 + static_cast<std::uint64_t>(digit - '0');
    ++at;
  }
  for (; at < static_cast<std::size_t>(kept); ++at) {
    if (value > kLargest / 10) return std::nullopt;
    if (value == 0 && at > whole.size() + fraction.size()) break;
    value = value * 10 + digitAt(at);
  }
  if (digitAt(static_cast<std::size_t>(kept)) >= 5) ++value;
  if (value > kLargest) return std::nullopt;
  return negative ? -static_cast<std::int64_t>(value) : static_cast<std::int64_t>(value);
}

}  // namespace weft

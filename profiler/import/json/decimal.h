#pragma once
#include <cstdint>
#include <optional>
#include <string_view>

namespace weft {

/// A decimal number times 10^`shift`, rounded to the nearest integer, without passing through a double.
/// None if `text` is not a number, or the result does not fit in 63 bits.
std::optional<std::int64_t> scaledDecimal(std::string_view text, int shift);

inline std::optional<std::int64_t> microsToNanos(std::string_view text) { return scaledDecimal(text, 3); }

}  // namespace weft

#pragma once
#include <string>
#include <string_view>

namespace weft {

inline constexpr char32_t kReplacementCharacter = 0xFFFD;

inline bool isHighSurrogate(char32_t unit) { return unit >= 0xD800 && unit < 0xDC00; }
inline bool isLowSurrogate(char32_t unit) { return unit >= 0xDC00 && unit < 0xE000; }
inline char32_t joinSurrogates(char32_t high, char32_t low) {
  return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

/// NUL, which would end the text in SQL, and half a surrogate pair become U+FFFD.
void appendUtf8(std::string& text, char32_t character);
/// Appends `bytes` with U+FFFD for NUL and for each byte that is not UTF-8. Returns whether there was any.
bool appendAsUtf8(std::string& text, std::string_view bytes);

}  // namespace weft

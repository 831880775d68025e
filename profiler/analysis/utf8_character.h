#pragma once
#include <array>
#include <string_view>

namespace weft {

struct Character {
  std::string_view bytes;
  char32_t code = 0;  ///< The byte itself, if it is not valid.
  bool valid = true;

  bool isControl() const { return code < 0x20 || (code >= 0x7F && code < 0xA0); }
};

inline bool isContinuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

/// `text` is not empty. A byte that starts no well-formed UTF-8 sequence is an invalid character of its own.
inline Character firstCharacter(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const Character single{text.substr(0, 1), lead, lead < 0x80};
  if (lead < 0xC2 || lead > 0xF4) return single;
  const std::size_t size = 2 + static_cast<int>(lead >= 0xE0) + static_cast<int>(lead >= 0xF0);
  if (text.size() < size) return single;
  char32_t code = lead & (0x7F >> size);
  for (const char byte : text.substr(1, size - 1)) {
    if (!isContinuation(byte)) return single;
    code = code << 6 | (byte & 0x3F);
  }
  constexpr std::array<char32_t, 5> kSmallest{0, 0, 0x80, 0x800, 0x10000};
  if (code < kSmallest[size] || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) return single;
  return {text.substr(0, size), code};
}

}  // namespace weft

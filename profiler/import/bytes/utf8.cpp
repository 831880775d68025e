#include "profiler/import/bytes/utf8.h"

#include "profiler/analysis/utf8_character.h"

namespace weft {
namespace {

/// 0 unless `bytes` starts with a character in its shortest form.
std::size_t characterLength(std::string_view bytes) {
  const Character first = firstCharacter(bytes);
  return first.valid && first.code != 0 ? first.bytes.size() : 0;
}

}  // namespace

void appendUtf8(std::string& text, char32_t character) {
  if (character == 0 || isHighSurrogate(character) || isLowSurrogate(character))
    character = kReplacementCharacter;
  if (character < 0x80) {
    text += static_cast<char>(character);
    return;
  }
  int following = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  text += static_cast<char>(0xFF80U >> following | character >> (6 * following));
  while (following-- > 0) text += static_cast<char>(0x80 | (character >> (6 * following) & 0x3F));
}

bool appendAsUtf8(std::string& text, std::string_view bytes) {
  bool replaced = false;
  while (!bytes.empty()) {
    std::size_t valid = 0;
    for (std::size_t length = 1; valid < bytes.size() && length > 0; valid += length)
      length = characterLength(bytes.substr(valid));
    text += bytes.substr(0, valid);
    if (valid == bytes.size()) break;
    appendUtf8(text, kReplacementCharacter);
    replaced = true;
    bytes.remove_prefix(valid + 1);
  }
  return replaced;
}

}  // namespace weft

#include "profiler/import/bytes/utf8.h"

namespace weft {
namespace {

/// 0 unless `bytes` starts with a character in its shortest form.
std::size_t characterLength(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return lead == 0 ? 0 : 1;
  const std::size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || bytes.size() < length) return 0;
  char32_t character = lead & (0xFF >> (length + 1));
  for (const char next : bytes.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    character = character << 6 | static_cast<char32_t>(next & 0x3F);
  }
  const char32_t least = length == 4 ? 0x10000 : length == 3 ? 0x800 : 0x80;
  const bool valid = character >= least && character <= 0x10FFFF && !isHighSurrogate(character) &&
                     !isLowSurrogate(character);
  return valid ? length : 0;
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

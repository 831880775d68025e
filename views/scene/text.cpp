#include "views/scene/text.h"

#include <algorithm>
#include <array>

#include "profiler/analysis/utf8_character.h"

namespace weft {
namespace {

float characterWidth(const Character& character, Weight weight) {
  // Hundredths of an em, from the space to the tilde.
  static constexpr std::array<std::uint8_t, 95> kAscii{
      32, 40, 46, 84, 64, 95, 78, 27, 39,  39, 50, 84, 32, 36, 32, 34, 64, 64, 64, 64, 64, 64, 64, 64,
      64, 64, 34, 34, 84, 84, 84, 53, 100, 68, 69, 70, 77, 63, 58, 77, 75, 29, 29, 66, 56, 86, 75, 79,
      60, 79, 69, 63, 61, 73, 68, 99, 69,  61, 69, 39, 34, 39, 84, 50, 50, 61, 63, 55, 63, 62, 35, 63,
      63, 28, 28, 58, 28, 97, 63, 61, 63,  63, 41, 52, 39, 63, 59, 82, 59, 59, 52, 64, 34, 64, 84};
  constexpr char32_t kEndOfAlphabets = 0x2000;
  const char32_t code = character.code;
  float ems = character.valid && code < kEndOfAlphabets ? 0.7F : 1.0F;
  if (code >= ' ' && code <= '~') ems = static_cast<float>(kAscii.at(code - ' ')) / 100;
  return ems * kFontPixels * (weight == Weight::Bold ? 1.14F : 1.0F);
}

/// The bytes of `text` that fit in `width`.
std::size_t fittingBytes(std::string_view text, float width, Weight weight) {
  std::size_t used = 0;
  while (used < text.size()) {
    const Character next = firstCharacter(text.substr(used));
    width -= characterWidth(next, weight);
    if (width < -0.01F) break;
    used += next.bytes.size();
  }
  return used;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const Character next = firstCharacter(text);
    const bool control = next.isControl() && next.code != '\n' && next.code != '\t';
    const bool bannedInXml = next.code == 0xfffe || next.code == 0xffff;
    if (next.code != '\r') result += control || bannedInXml || !next.valid ? "\xef\xbf\xbd" : next.bytes;
    text.remove_prefix(next.bytes.size());
  }
  return result;
}

float textWidth(std::string_view text, Weight weight) {
  float width = 0;
  while (!text.empty()) {
    const Character next = firstCharacter(text);
    width += characterWidth(next, weight);
    text.remove_prefix(next.bytes.size());
  }
  return width;
}

std::string elided(std::string_view text, float width, Weight weight) {
  const bool fits = fittingBytes(text, width, weight) == text.size();
  if (!fits) text = text.substr(0, fittingBytes(text, width - textWidth("…", weight), weight));
  std::string line = printable(text);
  std::ranges::replace_if(line, [](char c) { return c == '\n' || c == '\t'; }, ' ');
  return fits || line.empty() ? line : line + "…";
}

std::vector<std::string> wrapped(std::string_view text, float width, Weight weight) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    std::size_t length = std::max(fittingBytes(text, width, weight), firstCharacter(text).bytes.size());
    std::size_t cut = text.substr(0, length + 1).find('\n');
    if (cut == std::string_view::npos && length < text.size()) cut = text.rfind(' ', length);
    const bool atSeparator = cut != std::string_view::npos;
    if (atSeparator) length = cut;
    lines.push_back(printable(text.substr(0, length)));
    text.remove_prefix(length + (atSeparator ? 1 : 0));
  }
  return lines;
}

}  // namespace weft

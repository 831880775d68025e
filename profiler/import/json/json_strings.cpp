#include <algorithm>
#include <charconv>
#include <optional>

#include "profiler/import/bytes/utf8.h"
#include "profiler/import/json/json_cursor.h"

namespace weft {
namespace {

/// How far past its first bare quote a string's end is looked for.
constexpr std::size_t kMaxRepairBytes = 1 << 16;
constexpr std::string_view kEscapes = "\"\\/bfnrt", kEscaped = "\"\\/\b\f\n\r\t";

bool startsValue(char c) { return std::string_view("\"[{-0123456789tfn").find(c) != std::string_view::npos; }

bool isControl(char c) { return static_cast<unsigned char>(c) < 0x20; }

/// The value of a `\uXXXX` at the start of `text`.
std::optional<char32_t> unicodeEscape(std::string_view text) {
  std::uint16_t unit = 0;
  if (text.size() < 6 || !text.starts_with("\\u") ||
      std::from_chars(text.data() + 2, text.data() + 6, unit, 16).ptr != text.data() + 6)
    return std::nullopt;
  return unit;
}

/// Returns false at a backslash that starts no escape.
bool unescape(std::string_view raw, std::string& out, bool& replaced) {
  for (;;) {
    const std::size_t backslash = raw.find('\\');
    replaced |= appendAsUtf8(out, raw.substr(0, backslash));
    if (backslash == std::string_view::npos) return true;
    raw.remove_prefix(backslash);
    if (std::optional<char32_t> unit = unicodeEscape(raw)) {
      raw.remove_prefix(6);
      if (const auto low = unicodeEscape(raw); low && isHighSurrogate(*unit) && isLowSurrogate(*low)) {
        unit = joinSurrogates(*unit, *low);
        raw.remove_prefix(6);
      }
      appendUtf8(out, *unit);
      continue;
    }
    const std::size_t which = raw.size() < 2 ? std::string_view::npos : kEscapes.find(raw[1]);
    if (which == std::string_view::npos) return false;
    out += kEscaped[which];
    raw.remove_prefix(2);
  }
}

}  // namespace

void appendJsonString(std::string& out, std::string_view text) {
  out += '"';
  for (const char *at = text.data(), *end = at + text.size();; ++at) {
    const char* special = firstSpecial(at, end);
    out.append(at, static_cast<std::size_t>(special - at));
    at = special;
    if (at == end) break;
    if (const std::size_t which = kEscaped.find(*at); which != std::string_view::npos)
      out += {'\\', kEscapes[which]};
    else if (isControl(*at))
      out += {'\\', 'u', '0', '0', static_cast<char>('0' + *at / 16), "0123456789abcdef"[*at % 16]};
    else
      out += *at;
  }
  out += '"';
}

const char* JsonCursor::firstQuote() const {
  for (const char* at = at_; at != end_; ++at) {
    if (*at == '"') return at;
    if (*at == '\\' && at + 1 != end_) ++at;
  }
  throw JsonCut();
}

bool JsonCursor::mayFollowContainer() const {
  JsonCursor after = *this;
  if (after.peekOrEnd() == 0) return true;
  const bool comma = after.take(',');
  const char next = after.peekOrEnd();
  return next == 0 || next == '}' || next == ']' || next == '{' ||
         (comma && (next == ',' || startsValue(next)));
}

bool JsonCursor::closesString(const char* quote, Place place,
                              std::span<const std::string_view> nextKeys) const {
  JsonCursor after({quote + 1, static_cast<std::size_t>(end_ - quote - 1)}, complete_);
  if (after.peekOrEnd() == 0) return true;
  const bool comma = after.take(',');
  if (after.peekOrEnd() == 0) return true;
  if (after.take(place == Place::Member ? '}' : ']')) return after.mayFollowContainer();
  if (!comma) return false;
  if (place == Place::Element) return startsValue(after.peek());
  if (!after.take('"')) return false;
  const char* keyEnd = after.firstQuote();
  const std::string_view name(after.at_, static_cast<std::size_t>(keyEnd - after.at_));
  after.at_ = keyEnd + 1;
  return after.peek() == ':' && (nextKeys.empty() || std::ranges::find(nextKeys, name) != nextKeys.end());
}

const char* JsonCursor::closingQuote(const char* first, Place place,
                                     std::span<const std::string_view> nextKeys) const {
  if (closesString(first, place, {})) return first;
  // From the start, since a quote that looked escaped may have followed a Windows folder's last backslash.
  const std::string_view text = rest().substr(0, static_cast<std::size_t>(first - at_) + kMaxRepairBytes);
  for (std::size_t quote = text.find('"'); quote != std::string_view::npos;
       quote = text.find('"', quote + 1)) {
    if (closesString(at_ + quote, place, nextKeys)) return at_ + quote;
    if (text.substr(quote).starts_with("\"ph\":")) throw JsonFault("a string runs into the next event");
  }
  if (text.size() == rest().size() && !complete_) throw JsonCut();
  throw JsonFault("a string does not end");
}

std::string_view JsonCursor::decode(const char* closer, bool repaired, std::string& scratch) {
  const std::string_view raw(at_, static_cast<std::size_t>(closer - at_));
  at_ = closer + 1;
  scratch.clear();
  if (!unescape(raw, scratch, repaired)) {
    // One backslash that escapes nothing shows that none does: C:\Users\new has no line break.
    scratch.clear();
    appendAsUtf8(scratch, raw);
    repaired = true;
  }
  if (repaired || std::ranges::any_of(raw, isControl)) ++repairs_;
  return scratch;
}

}  // namespace weft

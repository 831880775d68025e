#pragma once
#include <bit>
#include <cstdint>
#include <cstring>
#include <exception>
#include <span>
#include <string>
#include <string_view>

namespace weft {

inline constexpr int kMaxJsonDepth = 128;

/// The text ended inside a value.
struct JsonCut : std::exception {};

/// The text is not JSON, even allowing for the usual mistakes.
struct JsonFault : std::exception {
  explicit JsonFault(const char* why) : cause(why) {}
  const char* what() const noexcept override { return cause; }
  const char* cause;
};

/// The first quote, backslash, control character or byte above ASCII. Looks at eight bytes at a time.
inline const char* firstSpecial(const char* at, const char* end) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t kOnes = 0x0101010101010101, kTops = kOnes * 0x80;
  for (std::uint64_t bytes = 0; end - at >= 8; at += 8) {
    std::memcpy(&bytes, at, 8);
    // A byte's top bit ends up set if it is zero after the XOR, is below a space, or had it set already.
    const std::uint64_t found =
        (((bytes ^ kOnes * '"') - kOnes) | ((bytes ^ kOnes * '\\') - kOnes) | (bytes - kOnes * ' ') | bytes) &
        kTops;
    if (found != 0) return at + std::countr_zero(found) / 8;
  }
  while (at != end && *at != '"' && *at != '\\' && static_cast<signed char>(*at) >= ' ') ++at;
  return at;
}

/// Reads JSON as profilers write it: with bare quotes, line breaks, backslashes and bytes that are not UTF-8
/// in strings, with `inf` and `nan`, and with blank values or commas to spare. Valid JSON is never repaired.
class JsonCursor {
public:
  enum class Quotes : std::uint8_t {
    Strict,   ///< The first unescaped quote ends a string. This is the faster way.
    Lenient,  ///< What follows a quote decides whether it ends the string.
  };
  enum class Place : std::uint8_t { Member, Element };

  /// `complete` says that nothing comes after `text`.
  JsonCursor(std::string_view text, bool complete, Quotes quotes = Quotes::Strict)
      : at_(text.data()), end_(text.data() + text.size()), complete_(complete), quotes_(quotes) {}

  static bool isSpace(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

  const char* position() const { return at_; }
  std::string_view rest() const { return {at_, static_cast<std::size_t>(end_ - at_)}; }
  int repairs() const { return repairs_; }

  /// The next character that is not a space.
  char peek() {
    skipSpace();
    if (at_ == end_) throw JsonCut();
    return *at_;
  }
  /// The same, but 0 at the end of the input.
  char peekOrEnd() {
    skipSpace();
    return at_ == end_ && complete_ ? '\0' : peek();
  }
  bool take(char wanted) {
    const bool found = peek() == wanted;
    at_ += found ? 1 : 0;
    return found;
  }
  void expect(char wanted, const char* otherwise) {
    if (!take(wanted)) throw JsonFault(otherwise);
  }

  /// Moves to the next item of an object or array, or past its `closer`. Returns whether there is an item.
  bool nextItem(char closer, bool first) {
    if (take(closer)) return false;
    if (first) return true;
    expect(',', "a comma is missing");
    if (!take(closer)) return true;
    ++repairs_;
    return false;
  }

  /// Whether what comes next could follow the end of an object or array.
  bool mayFollowContainer() const;
  bool isStrict() const { return quotes_ == Quotes::Strict; }

  // These return a view of the text or of `scratch`.

  /// A member's key, and the colon after it.
  std::string_view key(std::string& scratch) {
    expect('"', "a key is not in quotes");
    std::string_view name;
    if (!takePlainString(name)) name = decode(firstQuote(), false, scratch);
    expect(':', "a colon is missing");
    return name;
  }
  /// A string, decoded. Once it has shown a bare quote, only one of `nextKeys`, if any are given, can follow
  /// it.
  std::string_view string(std::string& scratch, Place place,
                          std::span<const std::string_view> nextKeys = {}) {
    expect('"', "a string is missing");
    if (std::string_view text; quotes_ == Quotes::Strict && takePlainString(text)) return text;
    const char* first = firstQuote();
    const char* closer = quotes_ == Quotes::Strict ? first : closingQuote(first, place, nextKeys);
    return decode(closer, closer != first, scratch);
  }
  /// A number, `true`, `null` or the like, as written; empty for a blank value.
  std::string_view word();

  /// Appends the next value as strict JSON with no spaces. Members that hold environment variables are left
  /// out.
  void copyValue(std::string& out, Place place, int depth = 0);

private:
  void skipSpace() {
    const char* at = at_;
    while (at != end_ && *at <= ' ' && isSpace(*at)) ++at;
    at_ = at;
  }
  /// After the opening quote: passes a string that needs neither decoding nor repair.
  bool takePlainString(std::string_view& text) {
    const char* special = firstSpecial(at_, end_);
    if (special == end_ || *special != '"') return false;
    text = {at_, static_cast<std::size_t>(special - at_)};
    at_ = special + 1;
    return true;
  }
  const char* firstQuote() const;
  const char* closingQuote(const char* first, Place place, std::span<const std::string_view> nextKeys) const;
  bool closesString(const char* quote, Place place, std::span<const std::string_view> nextKeys) const;
  std::string_view decode(const char* closer, bool repaired, std::string& scratch);
  static void copyString(std::string& out, std::string_view text, const std::string& scratch);
  void copyWord(std::string& out);
  void copyObject(std::string& out, int depth);

  const char *at_, *end_;
  bool complete_;
  Quotes quotes_;
  int repairs_ = 0;
};

bool isJsonNumber(std::string_view word);

/// Appends `text`, which must be UTF-8, as a JSON string.
void appendJsonString(std::string& out, std::string_view text);

/// Whether a key or an event's name says that it holds environment variables.
bool namesEnvironment(std::string_view name);

}  // namespace weft

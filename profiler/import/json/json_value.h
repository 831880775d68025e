#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// A view of strict JSON with no spaces, as JsonCursor::copyValue writes it. What is absent is an empty
/// value.
class JsonValue {
public:
  struct Member;

  JsonValue() = default;
  explicit JsonValue(std::string_view json) : json_(json) {}

  std::string_view json() const { return json_; }
  explicit operator bool() const { return !json_.empty() && json_ != "null"; }

  JsonValue operator[](std::string_view key) const;
  /// Empty unless it is an object. Keys keep their escapes.
  std::vector<Member> members() const;
  /// Empty unless it is an array.
  std::vector<JsonValue> elements() const;

  /// A string's text, or the JSON of anything else but null.
  std::string text() const;
  /// Of a number, or of a string that holds one; times 10^`shift`.
  std::optional<std::int64_t> integer(int shift = 0) const;
  std::optional<double> real() const;

private:
  std::string_view unquoted() const;

  std::string_view json_;
};

struct JsonValue::Member {
  std::string_view key;
  JsonValue value;
};

/// Writes a JSON object, one member at a time.
class JsonObjectText {
public:
  JsonObjectText() = default;
  /// Goes on from an object.
  explicit JsonObjectText(std::string json) : json_(json.size() > 2 ? std::move(json) : "") {}

  /// Keys are written as they are.
  JsonObjectText& addJson(std::string_view key, std::string_view json);
  JsonObjectText& addText(std::string_view key, std::string_view text);
  JsonObjectText& addInteger(std::string_view key, std::int64_t value);
  JsonObjectText& addNumberOrText(std::string_view key, std::string_view text);
  /// Adds the members of an object whose keys it does not have yet.
  JsonObjectText& addMissing(JsonValue object);
  /// Empty if it has no members.
  std::string_view json() const { return json_; }

private:
  std::string json_;
};

}  // namespace weft

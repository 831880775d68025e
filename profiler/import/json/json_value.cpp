#include "profiler/import/json/json_value.h"

#include <charconv>
#include <set>

#include "profiler/import/json/decimal.h"
#include "profiler/import/json/json_cursor.h"

namespace weft {
namespace {

/// Removes a key or value from the front of `items`, with the punctuation after it.
std::string_view takeItem(std::string_view& items) {
  std::size_t at = 0;
  for (int depth = 0; at < items.size(); ++at) {
    const char c = items[at];
    if (c == '"') {
      for (++at; at < items.size() && items[at] != '"'; ++at) at += items[at] == '\\' ? 1 : 0;
    } else if (c == '[' || c == '{') {
      ++depth;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if (depth == 0 && (c == ',' || c == ':')) {
      break;
    }
  }
  const std::string_view item = items.substr(0, at);
  items.remove_prefix(std::min(at + 1, items.size()));
  return item;
}

std::string_view inside(std::string_view json, char opener) {
  return json.size() >= 2 && json.front() == opener ? json.substr(1, json.size() - 2) : std::string_view();
}

}  // namespace

JsonValue JsonValue::operator[](std::string_view key) const {
  for (std::string_view items = inside(json_, '{'); !items.empty();) {
    const bool found = inside(takeItem(items), '"') == key;
    if (const std::string_view value = takeItem(items); found) return JsonValue(value);
  }
  return {};
}

std::vector<JsonValue::Member> JsonValue::members() const {
  std::vector<Member> members;
  for (std::string_view items = inside(json_, '{'); !items.empty();)
    members.push_back({inside(takeItem(items), '"'), JsonValue(takeItem(items))});
  return members;
}

std::vector<JsonValue> JsonValue::elements() const {
  std::vector<JsonValue> elements;
  for (std::string_view items = inside(json_, '['); !items.empty();) elements.emplace_back(takeItem(items));
  return elements;
}

std::string_view JsonValue::unquoted() const { return json_.starts_with('"') ? inside(json_, '"') : json_; }

std::string JsonValue::text() const {
  if (!json_.starts_with('"')) return std::string(*this ? json_ : "");
  std::string scratch;
  return std::string(JsonCursor(json_, true).string(scratch, JsonCursor::Place::Member));
}

std::optional<std::int64_t> JsonValue::integer(int shift) const { return scaledDecimal(unquoted(), shift); }

std::optional<double> JsonValue::real() const {
  const std::string_view digits = unquoted();
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
  return value;
}

JsonObjectText& JsonObjectText::addJson(std::string_view key, std::string_view json) {
  if (json_.empty())
    json_ = "{";
  else
    json_.back() = ',';
  json_.append("\"").append(key).append("\":").append(json).append("}");
  return *this;
}

JsonObjectText& JsonObjectText::addText(std::string_view key, std::string_view text) {
  std::string json;
  appendJsonString(json, text);
  return addJson(key, json);
}

JsonObjectText& JsonObjectText::addInteger(std::string_view key, std::int64_t value) {
  return addJson(key, std::to_string(value));
}

JsonObjectText& JsonObjectText::addNumberOrText(std::string_view key, std::string_view text) {
  return isJsonNumber(text) ? addJson(key, text) : addText(key, text);
}

JsonObjectText& JsonObjectText::addMissing(JsonValue object) {
  std::set<std::string, std::less<>> held;
  for (const JsonValue::Member& member : JsonValue(json_).members()) held.emplace(member.key);
  for (const JsonValue::Member& member : object.members())
    if (!held.contains(member.key)) addJson(member.key, member.value.json());
  return *this;
}

}  // namespace weft

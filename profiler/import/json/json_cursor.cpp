#include "profiler/import/json/json_cursor.h"

#include <algorithm>
#include <array>

namespace weft {
namespace {

bool isDigit(char c) { return c >= '0' && c <= '9'; }

/// `#` and parentheses occur in the C libraries' spellings of NaN.
constexpr auto kWordCharacters = [] {
  std::array<bool, 256> table{};
  for (const char c : std::string_view("0123456789+-.#()")) table[static_cast<unsigned char>(c)] = true;
  for (std::size_t letter = 0; letter < 26; ++letter) table['a' + letter] = table['A' + letter] = true;
  return table;
}();

}  // namespace

bool isJsonNumber(std::string_view word) {
  const char *at = word.data(), *end = at + word.size();
  const auto take = [&](char c) {
    const bool found = at != end && *at == c;
    at += found ? 1 : 0;
    return found;
  };
  const auto takeDigits = [&] {
    const char* first = at;
    while (at != end && isDigit(*at)) ++at;
    return at != first;
  };
  take('-');
  if (!take('0') && !takeDigits()) return false;
  if (take('.') && !takeDigits()) return false;
  if (take('e') || take('E')) {
    if (!take('+')) take('-');
    if (!takeDigits()) return false;
  }
  return at == end;
}

bool namesEnvironment(std::string_view name) {
  if (name.size() < 3 || ((name[0] | 0x20) != 'e' && name[0] != 'o') ||
      ((name[1] | 0x20) != 'n' && name[1] != 's'))
    return false;
  std::array<char, 24> letters{};
  std::size_t count = 0;
  for (const char c : name) {
    if (count == letters.size()) return false;
    if (c != '_' && c != ' ' && c != '-' && c != '.') letters[count++] = static_cast<char>(c | 0x20);
  }
  constexpr std::array<std::string_view, 8> kNames{
      "env",      "envs", "environ", "environment", "envvars", "envvariables", "environmentvariables",
      "osenviron"};
  return std::ranges::find(kNames, std::string_view(letters.data(), count)) != kNames.end();
}

std::string_view JsonCursor::word() {
  const char first = peek();
  const char* start = at_;
  at_ = std::find_if_not(at_, end_, [](char c) { return kWordCharacters[static_cast<unsigned char>(c)]; });
  if (at_ == end_ && !complete_) throw JsonCut();
  if (at_ == start) {
    if (first != ',' && first != '}') throw JsonFault("a value is missing");
    ++repairs_;
  }
  return {start, static_cast<std::size_t>(at_ - start)};
}

/// Text that is not in `scratch` was plain, and still has its quotes around it.
void JsonCursor::copyString(std::string& out, std::string_view text, const std::string& scratch) {
  if (text.data() == scratch.data())
    appendJsonString(out, text);
  else
    out.append(text.data() - 1, text.size() + 2);
}

void JsonCursor::copyWord(std::string& out) {
  const std::string_view text = word();
  if (isJsonNumber(text) || text == "true" || text == "false" || text == "null") {
    out += text;
  } else if (text.empty()) {
    out += "null";
  } else {
    ++repairs_;
    appendJsonString(out, text);
  }
}

void JsonCursor::copyObject(std::string& out, int depth) {
  out += '{';
  const std::size_t start = out.size();
  std::string scratch;
  for (bool first = true; nextItem('}', first); first = false) {
    const std::size_t before = out.size();
    if (before != start) out += ',';
    const std::string_view name = key(scratch);
    copyString(out, name, scratch);
    out += ':';
    const std::size_t value = out.size();
    copyValue(out, Place::Member, depth + 1);
    // `"env": "prod"` is a label, and `"env": 3` an index.
    if (namesEnvironment(name) && out.find_first_of("{[=", value) != std::string::npos) out.resize(before);
  }
  out += '}';
}

void JsonCursor::copyValue(std::string& out, Place place, int depth) {
  if (depth > kMaxJsonDepth) throw JsonFault("it nests more than 128 deep");
  if (peek() == '"') {
    std::string scratch;
    const std::string_view text = string(scratch, place);
    copyString(out, text, scratch);
  } else if (take('{')) {
    copyObject(out, depth);
  } else if (take('[')) {
    out += '[';
    for (bool first = true; nextItem(']', first); first = false) {
      if (!first) out += ',';
      copyValue(out, Place::Element, depth + 1);
    }
    out += ']';
  } else {
    copyWord(out);
  }
}

}  // namespace weft

#include "profiler/import/formats/chrome_event.h"

#include <algorithm>

namespace weft {
namespace {

using Place = JsonCursor::Place;

constexpr std::array<std::string_view, 18> kKeys{"ph",       "cat",  "name", "pid",   "tid",     "ts",
                                                 "dur",      "id",   "bp",   "scope", "bind_id", "flow_in",
                                                 "flow_out", "args", "id2",  "s",     "tts",     "cname"};
constexpr std::array kFieldOfKey{&ChromeEvent::phase,  &ChromeEvent::category, &ChromeEvent::name,
                                 &ChromeEvent::pid,    &ChromeEvent::tid,      &ChromeEvent::ts,
                                 &ChromeEvent::dur,    &ChromeEvent::id,       &ChromeEvent::bindingPoint,
                                 &ChromeEvent::scope,  &ChromeEvent::bindId,   &ChromeEvent::flowIn,
                                 &ChromeEvent::flowOut};
constexpr std::array<std::string_view, 10> kKeysAfterEvents{"traceName",
                                                            "displayTimeUnit",
                                                            "baseTimeNanoseconds",
                                                            "distributedInfo",
                                                            "otherData",
                                                            "metadata",
                                                            "stackFrames",
                                                            "INFO",
                                                            "WARNING",
                                                            "ERROR"};

/// Every key of every event comes here, and comparing numbers is far quicker than comparing text.
std::size_t indexOfKey(std::string_view key) {
  constexpr auto kPack = [](std::string_view text) {
    std::uint64_t packed = 0;
    for (const char c : text) packed = packed << 8 | static_cast<unsigned char>(c);
    return text.size() <= sizeof packed ? packed : 0;
  };
  static constexpr auto kPacked = [&] {
    std::array<std::uint64_t, kKeys.size()> packed{};
    std::ranges::transform(kKeys, packed.begin(), kPack);
    return packed;
  }();
  return static_cast<std::size_t>(std::ranges::find(kPacked, kPack(key)) - kPacked.begin());
}

}  // namespace

void ChromeEventParser::parseArguments(JsonCursor& cursor) {
  arguments_.clear();
  cursor.copyValue(arguments_, Place::Member);
  if (arguments_ == "{}" || arguments_ == "null" || arguments_ == "[]")
    arguments_.clear();
  else if (arguments_.front() != '{')
    arguments_ = "{\"value\":" + arguments_ + "}";
}

void ChromeEventParser::parse(JsonCursor& cursor, ChromeEvent& event) {
  static_assert(kFieldOfKey.size() == kFields);
  event = {};
  arguments_.clear();

  cursor.expect('{', "it is not an object");
  for (bool first = true; cursor.nextItem('}', first); first = false) {
    const std::string_view key = cursor.key(key_);
    const auto index = indexOfKey(key);
    const char next = cursor.peek();
    if (index < kFields && next == '"') {
      event.*kFieldOfKey[index] = cursor.string(decoded_[index], Place::Member, kKeys);
    } else if (index < kFields && next != '{' && next != '[') {
      const std::string_view word = cursor.word();
      event.*kFieldOfKey[index] = word == "null" ? std::string_view() : word;
    } else if (key == "args") {
      parseArguments(cursor);
    } else {
      skipped_.clear();
      cursor.copyValue(skipped_, Place::Member);
      if (key != "id2") continue;
      const JsonValue scoped(skipped_);
      event.idIsLocal = static_cast<bool>(scoped["local"]);
      event.idIsGlobal = !event.idIsLocal;
      event.id = id2_ = scoped[event.idIsLocal ? "local" : "global"].text();
    }
  }
  // A name with braces and quotes in it can look like the end of its event.
  if (cursor.isStrict() && !cursor.mayFollowContainer()) throw JsonFault("a comma is missing");
  if (!namesEnvironment(event.name)) event.argumentText = arguments_;
}

std::size_t ChromeEvent::keepIn(std::pmr::memory_resource& memory) {
  std::size_t bytes = argumentText.size();
  for (const auto field : kFieldOfKey) bytes += (this->*field).size();
  char* next = static_cast<char*>(memory.allocate(bytes, 1));
  const auto keep = [&next](std::string_view& text) {
    if (text.empty()) return;
    text = {next, text.copy(next, text.size())};
    next += text.size();
  };
  for (const auto field : kFieldOfKey) keep(this->*field);
  keep(argumentText);
  return bytes;
}

bool ChromeEvent::isKey(std::string_view key) { return indexOfKey(key) < kKeys.size(); }

bool ChromeEvent::startsAtBoundary(std::string_view text) {
  const auto take = [&](char wanted) {
    while (!text.empty() && JsonCursor::isSpace(text.front())) text.remove_prefix(1);
    if (!text.starts_with(wanted)) return false;
    text.remove_prefix(1);
    return true;
  };
  const auto takeKeyOf = [&](std::span<const std::string_view> keys) {
    return take('"') && std::ranges::find(keys, text.substr(0, text.find('"'))) != keys.end();
  };
  if (!text.starts_with('}')) return false;
  take('}');
  if (take(']')) {
    if (take(',')) return takeKeyOf(kKeysAfterEvents);
    take('}');
    return !take('\0') && text.empty();
  }
  take(',');
  return take('{') && takeKeyOf(kKeys);
}

}  // namespace weft

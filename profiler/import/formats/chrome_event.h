#pragma once
#include <array>
#include <memory_resource>

#include "profiler/import/json/json_cursor.h"
#include "profiler/import/json/json_value.h"

namespace weft {

/// A view of one object of a Chrome trace's event array.
struct ChromeEvent {
  // The text of strings and numbers alike; empty if absent.
  std::string_view phase, name, category, pid, tid, ts, dur, id, scope, bindingPoint, bindId, flowIn, flowOut;
  std::string_view argumentText;
  bool idIsLocal = false, idIsGlobal = false;  ///< What "id2" says of its scope.

  /// Empty unless it is an object with members.
  JsonValue arguments() const { return JsonValue(argumentText); }
  /// Copies its text, which then lasts as long as `memory`. Returns how many bytes that took.
  std::size_t keepIn(std::pmr::memory_resource& memory);

  static bool isKey(std::string_view key);
  /// Whether `text` starts with the `}` between two events, or with the one that ends the event array.
  static bool startsAtBoundary(std::string_view text);
};

class ChromeEventParser {
public:
  /// The event's views last until the text moves or the next is parsed.
  void parse(JsonCursor& cursor, ChromeEvent& event);

private:
  static constexpr std::size_t kFields = 13;

  void parseArguments(JsonCursor& cursor);

  std::array<std::string, kFields> decoded_;
  std::string key_, arguments_, skipped_, id2_;
};

}  // namespace weft

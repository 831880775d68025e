#pragma once
#include <array>

#include "profiler/import/json/json_cursor.h"
#include "profiler/import/json/json_value.h"

namespace weft {

/// One object of a Chrome trace's event array. Its views last until the text moves or it is parsed again.
class ChromeEvent {
public:
  // The text of strings and numbers alike; empty if absent.
  std::string_view phase, name, category, pid, tid, ts, dur, id, scope, bindingPoint, bindId, flowIn, flowOut;
  bool idIsLocal = false, idIsGlobal = false;  ///< What "id2" says of its scope.

  void parse(JsonCursor& cursor);
  /// Empty unless it is an object with members.
  JsonValue arguments() const { return JsonValue(arguments_); }

  static bool isKey(std::string_view key);
  /// Whether `text` starts with the `}` between two events, or with the one that ends the event array.
  static bool startsAtBoundary(std::string_view text);

private:
  static constexpr std::size_t kFields = 13;

  void parseArguments(JsonCursor& cursor);

  std::array<std::string, kFields> decoded_;
  std::string key_, arguments_, skipped_, id2_;
};

}  // namespace weft

#pragma once
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// Bytes `begin` up to `end` of a text.
struct TextRange {
  std::size_t begin = 0, end = 0;

  std::string_view of(std::string_view text) const { return text.substr(begin, end - begin); }
};

/// A `[table]` or a `KEY = VALUE` as it is written.
struct TomlItem {
  std::string key;    ///< Dotted, from the root.
  std::string table;  ///< The header or inline table that it is written in.
  bool header = false, inInlineTable = false;
  TextRange whole, value;
  std::size_t statement = 0;        ///< Where the outermost KEY = VALUE around it begins.
  std::vector<TextRange> elements;  ///< Of an array.
  std::vector<TextRange> comments;  ///< Inside an array.
};

/// Where everything is written, in order. toml++ keeps neither comments nor the way a table was spelled.
/// Throws JobError unless `text` is TOML.
std::vector<TomlItem> outlineToml(std::string_view text);

}  // namespace weft

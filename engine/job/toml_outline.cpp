#include "engine/job/toml_outline.h"

#include <algorithm>

#include "engine/job/settings.h"

namespace weft {
namespace {

/// Expects valid TOML.
class Scanner {
public:
  explicit Scanner(std::string_view text) : text_(text), at_(text.starts_with("\xEF\xBB\xBF") ? 3 : 0) {}

  std::vector<TomlItem> scan() && {
    std::string table;
    while (skipBlanks(), at_ < text_.size()) {
      statement_ = at_;
      if (next() != '[') {
        readPair(table, false);
        continue;
      }
      skipAll("[");
      table = readKey();
      skipAll("]");
      items_.push_back({.key = table, .table = table, .header = true, .whole = {statement_, at_}});
    }
    return std::move(items_);
  }

private:
  char next() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  void skipAll(std::string_view these) { at_ = std::min(text_.find_first_not_of(these, at_), text_.size()); }
  void skipTo(std::string_view these) { at_ = std::min(text_.find_first_of(these, at_), text_.size()); }

  void skipBlanks() {
    while (skipAll(" \t\r\n,"), next() == '#') {
      const std::size_t begin = at_;
      skipTo("\r\n");
      comments_.push_back({begin, at_});
    }
  }

  void skipString() {
    const char quote = next();
    const std::string triple(3, quote);
    const std::string closing = text_.substr(at_).starts_with(triple) ? triple : std::string(1, quote);
    at_ += closing.size();
    while (at_ < text_.size() && !text_.substr(at_).starts_with(closing))
      at_ += quote == '"' && next() == '\\' ? 2 : 1;
    at_ += closing.size();
    if (closing == triple) skipAll({&quote, 1});  // The string itself may end in quotes.
  }

  std::string readKey() {
    const std::size_t begin = at_;
    while (skipTo("=]\"'"), next() == '"' || next() == '\'') skipString();
    std::string key(text_.substr(begin, at_ - begin));
    if (key.find_first_of("\"' \t") < key.find_last_not_of(" \t"))
      return settingsOfFile(key + "=0", {}).back().key;
    return key.substr(0, key.find_first_of(" \t"));
  }

  void readPair(const std::string& table, bool inInlineTable) {
    TomlItem item{.table = table, .inInlineTable = inInlineTable, .whole = {at_}, .statement = statement_};
    item.key = (table.empty() ? "" : table + ".") + readKey();
    skipAll("= \t");
    const auto place = std::ssize(items_), firstComment = std::ssize(comments_);
    item.value.begin = at_;
    item.elements = readValue(item.key);
    item.whole.end = item.value.end = at_;
    item.comments.assign(comments_.begin() + firstComment, comments_.end());
    items_.insert(items_.begin() + place, std::move(item));
  }

  /// Returns the elements of an array.
  std::vector<TextRange> readValue(const std::string& key) {
    std::vector<TextRange> elements;
    const char first = next();
    if (first == '"' || first == '\'') {
      skipString();
    } else if (first == '[' || first == '{') {
      for (++at_; skipBlanks(), at_ < text_.size() && next() != ']' && next() != '}';) {
        if (first == '{') {
          readPair(key, true);
          continue;
        }
        const std::size_t begin = at_;
        readValue(key);
        elements.push_back({begin, at_});
      }
      ++at_;
    } else {
      skipTo(",]}#\r\n");
      at_ = text_.find_last_not_of(" \t", at_ - 1) + 1;
    }
    return elements;
  }

  std::string_view text_;
  std::size_t at_, statement_ = 0;
  std::vector<TomlItem> items_;
  std::vector<TextRange> comments_;
};

}  // namespace

std::vector<TomlItem> outlineToml(std::string_view text) {
  settingsOfFile(text, {});
  return Scanner(text).scan();
}

}  // namespace weft

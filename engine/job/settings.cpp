#include "engine/job/settings.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <ranges>

#include "engine/job/job_file.h"
#include "engine/job/spelling.h"

namespace weft {
namespace {
using Type = SettingValue::Type;

[[noreturn]] void refuse(const std::string& origin, int line, std::string message, std::string key = {}) {
  throw JobError({{.origin = origin, .line = line, .key = std::move(key), .message = std::move(message)}});
}

std::vector<std::string_view> splitAt(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (const auto part : std::views::split(text, separator)) parts.emplace_back(part.begin(), part.end());
  return parts;
}

/// toml++ limits the nesting of values but recurses without limit over the parts of a key.
void checkKeyDepth(std::string_view text, const std::string& origin) {
  constexpr int kMaxDots = 1000;
  int line = 1, dots = 0;
  for (const char c : text) {
    if (c == '\n') ++line;
    if (c == '\n' || c == ',') dots = 0;
    if (c == '.' && ++dots > kMaxDots)
      refuse(origin, line, fmt::format("This key has over {} parts. A job's keys have 2 to 4.", kMaxDots));
  }
}

SettingValue valueOf(const toml::node& node) {
  if (const auto* value = node.as_boolean()) return SettingValue::ofBoolean(value->get());
  if (const auto* value = node.as_integer()) return SettingValue::ofInteger(value->get());
  if (const auto* value = node.as_floating_point()) return SettingValue::ofReal(value->get());
  if (const auto* value = node.as_string()) return SettingValue::ofText(value->get());
  if (const auto* array = node.as_array()) {
    std::vector<SettingValue> items;
    for (const toml::node& item : *array) items.push_back(valueOf(item));
    return SettingValue::ofList(std::move(items));
  }
  return {.type = node.is_table() ? Type::Table : Type::Date};
}

void appendTable(const toml::table& table, const Setting& parent, bool hasLines, std::vector<Setting>& out) {
  for (const auto& [name, node] : table) {
    Setting setting = parent;
    setting.key += fmt::format("{}{}", parent.key.empty() ? "" : ".", name.str());
    setting.value = valueOf(node);
    setting.line = hasLines ? static_cast<int>(name.source().begin.line) : 0;
    if (name.str().find('.') != std::string_view::npos)
      refuse(setting.origin, setting.line,
             fmt::format("The name \"{}\" has a dot in it. Remove the dot, or the quotes around it.",
                         name.str()),
             setting.key);
    out.push_back(setting);
    if (const toml::table* inner = node.as_table()) appendTable(*inner, setting, hasLines, out);
  }
}

std::string syntaxHint(std::string_view line) {
  if (line.find('\r') != std::string_view::npos)
    return "Lines end with CR alone. Save the file with LF or CRLF.";
  if (line.starts_with("```")) return "Remove the Markdown fences.";
  if (line.find("“") != std::string_view::npos || line.find("‘") != std::string_view::npos)
    return "Use straight quotes, not curly ones.";
  if (line.find("\u00A0") != std::string_view::npos) return "Replace its no-break space with a plain one.";
  if (line.find('\\') != std::string_view::npos) return "Write paths with /, or put them in 'single quotes'.";
  return "A line is a [table] or KEY = VALUE, with text in \"quotes\", and each key is given once.";
}

std::optional<toml::table> parseValue(std::string_view text) {
  try {
    toml::table table = toml::parse(fmt::format("value = {}", text));
    if (table.size() == 1) return table;
  } catch (const toml::parse_error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

/// What people type in a shell and TOML refuses: bf16, True, .5, [none,full] or 3,5.
SettingValue looseScalar(std::string_view text) {
  if (const auto parsed = parseValue(text)) return valueOf(*parsed->get("value"));
  if (const std::string word = folded(text); word == "true" || word == "false")
    return SettingValue::ofBoolean(word == "true");
  double real = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), real);
  if (error == std::errc{} && end == text.data() + text.size()) return SettingValue::ofReal(real);
  return SettingValue::ofText(std::string(text));
}

SettingValue looseValue(std::string_view text) {
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  if (!bracketed && text.find(',') == std::string_view::npos) return looseScalar(text);
  std::vector<SettingValue> items;
  for (const std::string_view item : splitAt(bracketed ? text.substr(1, text.size() - 2) : text, ','))
    items.push_back(looseScalar(trimmed(item)));
  return SettingValue::ofList(std::move(items));
}

std::string quoted(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    if (static_cast<unsigned char>(c) < ' ' || c == '\x7f')
      result += fmt::format("\\u{:04X}", int{c});
    else
      result += c;
  }
  return result + '"';
}

std::string spell(const SettingValue& value, bool forToml) {
  switch (value.type) {
    case Type::Boolean: return value.integer != 0 ? "true" : "false";
    case Type::Integer: return std::to_string(value.integer);
    case Type::Real: return fmt::format("{}", value.real);
    case Type::Table: return "a table";
    case Type::Date: return "a date";
    case Type::Text: {
      const bool plain = !value.text.empty() && trimmed(value.text) == value.text &&
                         value.text.find_first_of("\"'\n") == std::string::npos;
      return forToml || !plain ? quoted(std::string_view(value.text)) : value.text;
    }
    case Type::List: break;
  }
  std::vector<std::string> items;
  items.reserve(value.items.size());
  for (const SettingValue& item : value.items) items.push_back(spell(item, forToml));
  return fmt::format("[{}]", fmt::join(items, forToml ? ", " : ","));
}

}  // namespace

std::string spellAsToml(const SettingValue& value) { return spell(value, true); }
std::string spellAsOverride(const SettingValue& value) { return spell(value, false); }

std::string spellKeyAsToml(std::string_view key) {
  std::vector<std::string> parts;
  for (const std::string_view part : splitAt(key, '.')) {
    const bool bare =
        folded(part).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
    parts.push_back(bare ? std::string(part) : quoted(part));
  }
  return fmt::format("{}", fmt::join(parts, "."));
}

std::vector<Setting> settingsOfFile(std::string_view text, const std::filesystem::path& file) {
  const std::string origin = file.empty() ? "job" : file.string();
  if (text.size() > kMaxJobBytes)
    refuse(origin, 0, "This is larger than 1 MiB, the limit for a job file. Name a job's .toml file.");
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    refuse(origin, 1, "This file is saved as UTF-16. Save it as UTF-8.");
  if (text.find('\0') != std::string_view::npos)
    refuse(origin, 0, "This is not a text file in UTF-8. Name a job's .toml file.");
  checkKeyDepth(text, origin);
  std::vector<Setting> settings;
  try {
    const Setting root{.origin = origin, .folder = std::filesystem::absolute(origin).parent_path()};
    appendTable(toml::parse(text), root, true, settings);
  } catch (const toml::parse_error& error) {
    const std::size_t line = error.source().begin.line;
    if (folded(error.description()).find("utf-8") != std::string::npos)
      refuse(origin, static_cast<int>(line), "This file is not saved as UTF-8. Save it as UTF-8.");
    const std::vector<std::string_view> lines = splitAt(text, '\n');
    const std::string_view culprit = line >= 1 && line <= lines.size() ? trimmed(lines[line - 1]) : "";
    refuse(origin, static_cast<int>(line),
           fmt::format("Cannot read `{:.100}` as TOML. {}. {}", culprit.substr(0, culprit.find('\r')),
                       error.description(), syntaxHint(culprit)));
  }
  std::ranges::stable_sort(settings, {}, &Setting::line);
  return settings;
}

std::vector<Setting> settingsOfOverride(std::string_view argument) {
  Setting setting{.origin = fmt::format("--set {}", argument), .folder = std::filesystem::current_path()};
  const std::size_t equals = argument.find('=');
  setting.key = trimmed(argument.substr(0, equals));
  std::erase(setting.key, '"');
  if (equals == std::string_view::npos || setting.key.empty())
    refuse(setting.origin, 0, "An override is KEY=VALUE, such as layout.pp=2.", setting.key);
  const std::string_view text = trimmed(argument.substr(equals + 1));
  checkKeyDepth(text, setting.origin);

  std::vector<Setting> settings;
  const std::optional<toml::table> parsed = parseValue(text);
  const toml::node* node = parsed ? parsed->get("value") : nullptr;
  setting.value = node != nullptr ? valueOf(*node) : looseValue(text);
  if (node != nullptr && node->is_table())
    appendTable(*node->as_table(), setting, false, settings);
  else if (node == nullptr || !node->is_string())
    setting.bareText = text;
  settings.insert(settings.begin(), std::move(setting));
  return settings;
}

bool isWithin(std::string_view key, std::string_view table) {
  return key.starts_with(table) && (key.size() == table.size() || key[table.size()] == '.');
}

}  // namespace weft

#pragma once
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

inline constexpr std::size_t kMaxJobBytes = 1 << 20;

/// A TOML value, apart from the parser that read it.
struct SettingValue {
  enum class Type : std::uint8_t { Boolean, Integer, Real, Text, List, Table, Date };
  Type type = Type::Text;
  std::int64_t integer = 0;  ///< Also a boolean.
  double real = 0;
  std::string text;
  std::vector<SettingValue> items;

  static SettingValue ofBoolean(bool value) { return {.type = Type::Boolean, .integer = value ? 1 : 0}; }
  static SettingValue ofInteger(std::int64_t value) { return {.type = Type::Integer, .integer = value}; }
  static SettingValue ofReal(double value) { return {.type = Type::Real, .real = value}; }
  static SettingValue ofText(std::string value) { return {.type = Type::Text, .text = std::move(value)}; }
  static SettingValue ofList(std::vector<SettingValue> values) {
    return {.type = Type::List, .items = std::move(values)};
  }
};

std::string spellAsToml(const SettingValue& value);
/// Without quotes and spaces where they are not needed.
std::string spellAsOverride(const SettingValue& value);
/// A dotted key with each part quoted where TOML needs it.
std::string spellKeyAsToml(std::string_view key);

/// One key of a job file or an override, before its meaning is known. Each table is also a setting.
struct Setting {
  std::string key;  ///< Dotted.
  SettingValue value;
  std::string
      bareText;  ///< An override's value as typed, if it has no quotes: a path may look like a number.
  std::string origin;
  int line = 0;                  ///< 0 for an override.
  std::filesystem::path folder;  ///< What paths are relative to.
};

/// In the order of the file. Throws JobError.
std::vector<Setting> settingsOfFile(std::string_view text, const std::filesystem::path& file);
/// Reads "KEY=VALUE". Throws JobError.
std::vector<Setting> settingsOfOverride(std::string_view argument);

/// Whether `key` is `table` or lies below it.
bool isWithin(std::string_view key, std::string_view table);

}  // namespace weft

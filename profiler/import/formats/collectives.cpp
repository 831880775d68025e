#include "profiler/import/formats/collectives.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "storage/run/schema.h"

namespace weft {
namespace {

constexpr std::string_view kDigits = "0123456789";

std::string lowerCase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c | 0x20) : c;
  return lower;
}

}  // namespace

std::string operationNamed(std::string_view name) {
  using Spelling = std::pair<std::string_view, std::string_view>;
  constexpr std::array<Spelling, 8> kOperations{{{"allreduce", "all_reduce"},
                                                 {"allgather", "all_gather"},
                                                 {"reducescatter", "reduce_scatter"},
                                                 {"alltoall", "all_to_all"},
                                                 {"broadcast", "broadcast"},
                                                 {"reduce", "reduce"},
                                                 {"send", "send"},
                                                 {"recv", "recv"}}};
  std::string letters = lowerCase(name);
  std::erase(letters, '_');
  for (const auto& [start, operation] : kOperations)
    if (letters.starts_with(start)) return std::string(operation);
  return std::string(name);
}

std::int64_t bytesOf(std::int64_t elements, std::string_view dtype) {
  using Size = std::pair<std::string_view, int>;
  constexpr std::array<Size, 18> kSizes{{{"Float8", 1},
                                         {"Float4", 1},
                                         {"Byte", 1},
                                         {"Char", 1},
                                         {"Bool", 1},
                                         {"Half", 2},
                                         {"BFloat16", 2},
                                         {"Short", 2},
                                         {"UInt16", 2},
                                         {"Float", 4},
                                         {"Int", 4},
                                         {"UInt32", 4},
                                         {"ComplexHalf", 4},
                                         {"Double", 8},
                                         {"Long", 8},
                                         {"UInt64", 8},
                                         {"ComplexFloat", 8},
                                         {"ComplexDouble", 16}}};
  if (elements < 0 || elements > kMaxTimeNs / 16) return -1;
  for (const auto& [start, size] : kSizes)
    if (dtype.starts_with(start)) return elements * size;
  return -1;
}

std::optional<int> rankNumber(JsonValue value) {
  const std::optional<std::int64_t> number = value.integer();
  if (!number || *number < 0 || *number >= kMaxRanks) return std::nullopt;
  return static_cast<int>(*number);
}

std::vector<int> rankList(JsonValue list) {
  std::string text = list.text();
  std::erase(text, ' ');
  std::vector<int> ranks;
  for (const JsonValue element : JsonValue(text).elements()) {
    const std::optional<int> rank = rankNumber(element);
    if (!rank) return {};
    ranks.push_back(*rank);
  }
  return ranks;
}

std::optional<int> rankNamedIn(std::string_view text, std::string_view word) {
  const std::string lower = lowerCase(text);
  for (std::size_t at = lower.find(word); at != std::string::npos; at = lower.find(word, at + 1)) {
    if (at > 0 && std::isalpha(static_cast<unsigned char>(lower[at - 1])) != 0) continue;
    std::string_view rest = std::string_view(lower).substr(at + word.size());
    if (rest.find_first_of(" _-=") == 0) rest.remove_prefix(1);
    if (const auto rank = rankNumber(JsonValue(rest.substr(0, rest.find_first_not_of(kDigits))))) return rank;
  }
  return std::nullopt;
}

}  // namespace weft

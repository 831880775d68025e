#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "profiler/import/json/json_value.h"

namespace weft {

/// The run file's word for one of PyTorch's, such as "all_gather" for "_allgather_base".
std::string operationNamed(std::string_view name);

/// The size of `elements` of a PyTorch dtype, such as "BFloat16"; -1 if that is not known.
std::int64_t bytesOf(std::int64_t elements, std::string_view dtype);

/// Of a list, or of a string that holds one. Empty if it was cut short.
std::vector<int> rankList(JsonValue list);

/// None unless it is a whole number that can be a rank or a count of them.
std::optional<int> rankNumber(JsonValue value);

/// The N of "rank N", "rank-N", "RANK_N" and the like, as a word of `text`.
std::optional<int> rankNamedIn(std::string_view text, std::string_view word = "rank");

}  // namespace weft

#pragma once
#include <string>
#include <string_view>
#include <vector>

namespace weft {

std::string_view trimmed(std::string_view text);

/// Lower case with '-' for '_', so that "First_Stage" and "first-stage" are one word.
std::string folded(std::string_view word);

/// The candidate that `word` is most likely a misspelling of, or empty if none is close.
std::string closestWord(std::string_view word, const std::vector<std::string>& candidates);

/// "a, b or c"
std::string listWithOr(const std::vector<std::string>& words);

}  // namespace weft

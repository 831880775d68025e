#include "profiler/analysis/match_quality.h"

#include <charconv>

namespace weft {

MatchQuality matchQualityOf(const RunReader& run) {
  std::map<std::string, std::string> metadata = run.metadata();
  const auto share = [&metadata](const char* key) {
    const std::string& text = metadata[key];
    double value = 0;
    std::from_chars(text.data(), text.data() + text.size(), value);
    return value;
  };
  return {share(MatchQuality::kGuessedKey), share(MatchQuality::kPartialKey)};
}

}  // namespace weft

#pragma once
#include <charconv>

#include "profiler/analysis/balance.h"
#include "profiler/analysis/breakdown.h"
#include "profiler/analysis/match_quality.h"
#include "profiler/analysis/statistics.h"
#include "profiler/analysis/stragglers.h"

namespace weft {

/// What findings rest on: the complete steps after warm-up.
struct Evidence {
  std::map<std::string, std::string> settings;
  Breakdown time;
  RunBalance balance;
  std::map<int, std::vector<int>> stages;  ///< The ranks of each.
  std::optional<Stragglers> stragglers;
  MatchQuality matching;
  bool layersMoved = false;  ///< While it ran, so that its settings do not say where they are.
  int microbatches = 0;

  bool ofTheEngine() const { return !settings.empty(); }
  std::string setting(const std::string& key) const {
    const auto found = settings.find(key);
    std::string value = found == settings.end() ? "" : found->second;
    std::erase(value, '"');
    return value;
  }
  /// The whole numbers in a setting.
  std::vector<int> numbers(const std::string& key) const {
    const std::string text = setting(key);
    std::vector<int> found;
    for (const char *next = text.data(), *end = next + text.size(); next < end; ++next) {
      int value = 0;
      const auto [stop, error] = std::from_chars(next, end, value);
      if (error == std::errc()) found.push_back(value);
      if (stop == end) break;
      next = stop;
    }
    return found;
  }
  int number(const std::string& key) const {
    const std::vector<int> found = numbers(key);
    return found.empty() ? 0 : found.front();
  }
  double idle(IdleCause cause) const { return time.mean.idle(cause); }
  /// Idle time that uneven work can explain.
  double waitingNs() const {
    return idle(IdleCause::SlowerRank) + idle(IdleCause::PipelineFill) + idle(IdleCause::PipelineDrain);
  }
  double workNs(int rank, bool encoders) const {
    double totalNs = 0;
    for (const auto& [name, durNs] : time.ranks.at(rank).workNs)
      if (name.starts_with("encode") == encoders) totalNs += durNs;
    return totalNs;
  }
  double meanWorkNs(bool encoders) const {
    double totalNs = 0;
    for (const auto& [name, durNs] : time.mean.workNs)
      if (name.starts_with("encode") == encoders) totalNs += durNs;
    return totalNs;
  }
  const PartBalance* llm() const {
    return !balance.parts.empty() && balance.parts.front().part == "llm" ? &balance.parts.front() : nullptr;
  }
  /// The LLM time of each stage's median rank, so that one slow rank does not make a slow stage.
  std::vector<double> stageNs() const {
    std::vector<double> times;
    for (const auto& [stage, ranks] : stages) {
      std::vector<double> own;
      for (const int rank : ranks) own.push_back(workNs(rank, false));
      times.push_back(typicalOf(own));
    }
    return times;
  }
};

}  // namespace weft

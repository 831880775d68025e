#pragma once
#include <string>
#include <vector>

#include "engine/job/job.h"

namespace weft {

/// A rule between keys that a job breaks.
struct BrokenRule {
  std::vector<std::string> keys;  ///< Those that the rule reads, the one most likely at fault first.
  std::string message;
  std::vector<std::vector<std::string>> fixes;  ///< As in JobProblem.
};

/// The rules of the model and the data. Expects each value within its limits.
std::vector<BrokenRule> brokenModelRules(const Job& job);

/// The layout's rules, with the nearest layouts that keep them all.
std::vector<BrokenRule> brokenLayoutRules(const Job& job);

/// The divisors of `whole` next below and next above `near`, where there are such.
std::vector<int> divisorsAround(int whole, int near);

}  // namespace weft

#include "profiler/session/worker_protocol.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <stdexcept>
#include <string_view>

namespace weft {
namespace {

struct PathFlag {
  std::string_view name;
  std::filesystem::path WorkerArguments::* member;
  bool required;
};

constexpr std::string_view kRankFlag = "--rank";
constexpr std::array kPathFlags{
    PathFlag{"--job", &WorkerArguments::job, true},
    PathFlag{"--rendezvous", &WorkerArguments::rendezvous, true},
    PathFlag{"--spools", &WorkerArguments::spools, true},
    PathFlag{"--resume", &WorkerArguments::resume, false},
    PathFlag{"--first-gradients", &WorkerArguments::firstGradients, false},
};

[[noreturn]] void refuse(const std::string& problem) {
  throw std::invalid_argument(problem +
                              "\nThis program runs one rank of a job; `weft train` starts it like this:\n"
                              "  weft-worker --job FILE --rank N --rendezvous FILE --spools FOLDER\n"
                              "              [--resume CHECKPOINT] [--first-gradients FOLDER]");
}

int parseRank(const std::string& word) {
  int rank = -1;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), rank);
  if (error != std::errc() || end != word.data() + word.size() || rank < 0) refuse(word + " is not a rank.");
  return rank;
}

}  // namespace

std::vector<std::string> toWords(const WorkerArguments& arguments) {
  std::vector<std::string> words{std::string(kRankFlag), std::to_string(arguments.rank)};
  for (const PathFlag& flag : kPathFlags)
    if (const auto& path = arguments.*flag.member; !path.empty())
      words.insert(words.end(), {std::string(flag.name), path.string()});
  return words;
}

WorkerArguments parseWorkerArguments(const std::vector<std::string>& words) {
  WorkerArguments arguments;
  for (std::size_t at = 0; at < words.size(); at += 2) {
    const auto* flag = std::ranges::find(kPathFlags, words[at], &PathFlag::name);
    if (flag == kPathFlags.end() && words[at] != kRankFlag) refuse("Unknown argument " + words[at] + ".");
    if (at + 1 == words.size()) refuse(words[at] + " needs a value.");
    if (flag == kPathFlags.end())
      arguments.rank = parseRank(words[at + 1]);
    else
      arguments.*flag->member = words[at + 1];
  }
  for (const PathFlag& flag : kPathFlags)
    if (flag.required && (arguments.*flag.member).empty()) refuse(std::string(flag.name) + " is missing.");
  return arguments;
}

}  // namespace weft

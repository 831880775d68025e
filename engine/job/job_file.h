#pragma once
#include <filesystem>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "engine/job/job.h"

namespace weft {

/// One thing wrong with a job.
struct JobProblem {
  std::string origin;   ///< The file's name, or the `--set` argument at fault.
  int line = 0;         ///< From 1; 0 where there is no line.
  std::string key;      ///< Dotted, such as "layout.pp"; empty for a syntax error.
  std::string message;  ///< What is wrong, and the fix. It names the key.
  /// For a broken layout rule: the nearest valid layouts, best first, each as "KEY=VALUE" overrides.
  std::vector<std::vector<std::string>> fixes;
};

/// `what()` gives every problem, each starting "file:line: ".
class JobError : public std::invalid_argument {
public:
  explicit JobError(std::vector<JobProblem> problems);
  const std::vector<JobProblem>& problems() const noexcept { return problems_; }

private:
  std::vector<JobProblem> problems_;
};

/// The kinds of encoder that a job may name.
using EncoderKinds = std::map<std::string, Modality, std::less<>>;
EncoderKinds builtinEncoderKinds();

/// Reads and validates a job. Each override is "KEY=VALUE", and a path in one is relative to the current
/// folder. The value "none" removes a whole encoder or source. Throws JobError.
Job readJob(const std::filesystem::path& file, const std::vector<std::string>& overrides = {},
            const EncoderKinds& kinds = builtinEncoderKinds());

/// Like readJob for text that need not be saved. `file` names it in errors and anchors its paths.
Job parseJob(std::string_view text, const std::filesystem::path& file,
             const std::vector<std::string>& overrides = {},
             const EncoderKinds& kinds = builtinEncoderKinds());

/// A job file with every key spelled out, which parses back to `job` from any folder.
std::string toToml(const Job& job);

/// The "KEY=VALUE" overrides that turn `from` into `to`.
std::vector<std::string> changesBetween(const Job& from, const Job& to);

/// Every key with its value as an override would spell it, in the order of toToml.
std::vector<std::pair<std::string, std::string>> jobValues(const Job& job);

/// The words that a key such as "layout.schedule" takes; empty for other keys.
std::vector<std::string> choicesOf(std::string_view key);

/// A layout in a few words, leaving out defaults: "dp=2 pp=2 1f1b multiplexed".
std::string describeLayout(const Layout& layout);

/// The layout rules that `job` breaks, each with the nearest valid layouts. Sets no origin or line.
std::vector<JobProblem> layoutProblems(const Job& job);

}  // namespace weft

// Changes a job's text in place. Comments, order, spacing, a byte order mark and line endings stay as they
// are, and a new key joins its table in the way that table is written. The text need not be a valid job, but
// each function throws JobError unless it is TOML.
#pragma once
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// Sets one key to a value as `--set` takes it. What makes no sense is written as a string.
std::string withValue(std::string text, const std::string& key, std::string_view typed);

/// Writes "KEY=VALUE" overrides into the text, so that it alone gives the same job.
std::string withOverrides(std::string text, const std::vector<std::string>& overrides);

/// Gives `table` the keys and values that it has in `other`. An empty `table` is the whole job.
std::string withSettingsOf(std::string text, std::string_view other, std::string_view table);

/// Rewrites the relative paths of the job file `from`, so that they lead to the same places from `to`.
std::string withPathsMoved(std::string text, const std::filesystem::path& from,
                           const std::filesystem::path& to);

}  // namespace weft

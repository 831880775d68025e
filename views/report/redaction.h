#pragma once
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// Of ASCII letters only.
std::string lowerCase(std::string_view text);

/// Replaces host names in any text: each of a run's own with "[host N]", and with "[host]" those that differ
/// from one only in their digits, IP addresses, and names in URLs, after "user@" and before a port.
class HostHider {
public:
  /// Hosts are numbered in this order. A name that is also one of Weft's words, such as "main", stays.
  explicit HostHider(const std::vector<std::string>& hosts);

  std::string operator()(std::string_view text) const;

private:
  /// The length of the host that starts `rest`, or 0, and what takes its place.
  std::pair<std::size_t, std::string_view> hostAt(std::string_view before, std::string_view rest) const;

  std::map<std::string, std::string> aliases_;  ///< By the name in lower case, with and without its domain.
  std::set<std::size_t, std::greater<>> lengths_;
  std::set<std::string> families_;
};

/// With "[path]" for absolute paths, URLs, and the names of media and data files.
std::string withoutPaths(std::string_view text);
/// Whether a job key's value is a place on a disk or a hub.
bool isPathKey(std::string_view key);
inline constexpr std::string_view kHiddenPath = "[path]";

}  // namespace weft

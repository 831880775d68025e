#pragma once
#include <map>
#include <string>

#include "engine/job/job.h"

namespace weft {

/// The resolved keys that findings and comparisons read, for RunDescription::settings.
std::map<std::string, std::string> jobSettings(const Job& job);

}  // namespace weft

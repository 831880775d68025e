#pragma once
#include <optional>
#include <string>
#include <string_view>

namespace weft {

/// Names this process so that no later one, on any machine, has the same name.
std::string writerIdentity();

/// Whether that process still runs; nothing if it is not one that this machine can see.
std::optional<bool> writerIsAlive(std::string_view identity);

}  // namespace weft

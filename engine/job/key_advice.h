#pragma once
#include <string>
#include <vector>

#include "engine/job/key_types.h"

namespace weft {

/// The table that holds `key`; empty at the top.
std::string tableOf(const std::string& key);

/// Says that `key` is not one of `keys`, and what was probably meant.
std::string unknownKeyMessage(const std::string& key, const std::vector<Key>& keys);

/// The names directly below `table`, such as "a, b or c".
std::string membersOf(const std::string& table, const std::vector<Key>& keys);

}  // namespace weft

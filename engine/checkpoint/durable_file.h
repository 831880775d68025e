#pragma once
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// XXH3, in hexadecimal.
std::string checksumOf(std::string_view bytes);

/// Writes the parts one after another and flushes them to disk. Throws std::runtime_error.
void writeDurably(const std::filesystem::path& file, const std::vector<std::string_view>& parts);

/// Flushes a folder's list of names to disk, where the file system can.
void syncFolder(const std::filesystem::path& folder);

}  // namespace weft

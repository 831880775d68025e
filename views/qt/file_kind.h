#pragma once
#include <cstdint>
#include <filesystem>

namespace weft {

enum class FileKind : std::uint8_t { Job, Run, Trace };

/// How to open a path, going by its name and first bytes. A folder holds traces.
FileKind kindOfFile(const std::filesystem::path& file);

}  // namespace weft

#pragma once
#include <cstdint>

#include "tests/synthetic/scratch.h"

namespace weft {

/// For a parser that reads only from a file. Each call replaces what the last one wrote.
inline std::filesystem::path inputFile(std::string_view name, const std::uint8_t* data, std::size_t size) {
  static const Scratch folder;
  // Some file systems flush a file that is truncated and written again.
  std::filesystem::remove(folder / name);
  std::ofstream(folder / name, std::ios::binary)
      .write(reinterpret_cast<const char*>(data), static_cast<std::streamsize>(size));
  return folder / name;
}

}  // namespace weft

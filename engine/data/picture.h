#pragma once
#include <cstdint>
#include <vector>

#include "engine/data/open_file.h"

namespace weft {

struct PictureSize {
  int width = 0, height = 0;
  bool operator==(const PictureSize&) const = default;
};

/// Red, green, blue and one unused byte, which lets a pixel be one vector.
inline constexpr int kPixelBytes = 4;

struct Picture {
  PictureSize size;
  std::vector<std::uint8_t> pixels;  ///< [y][x][kPixelBytes]
};

/// Reads only the header of a PNG, JPEG or WebP file. Throws MediaError.
PictureSize probePicture(const OpenFile& file);

/// Turns a JPEG upright, and lays what is transparent on white. A JPEG far larger than `wanted` comes back
/// reduced. Throws MediaError.
Picture decodePicture(const OpenFile& file, PictureSize wanted);

/// Bilinear, and antialiased where it shrinks.
Picture resized(const Picture& picture, PictureSize size);

}  // namespace weft

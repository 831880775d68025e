#include "engine/data/picture.h"

#include "engine/data/media_error.h"
#include "tests/fuzz/input_file.h"

/// Headers and EXIF: a picture decodes to the size that the index was told.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const weft::OpenFile file(weft::inputFile("picture", data, size));
  try {
    const weft::PictureSize told = weft::probePicture(file);
    if (told.width <= 64 && told.height <= 64 && weft::decodePicture(file, told).size != told) std::abort();
  } catch (const weft::MediaError&) {
    return 0;
  }
  return 0;
}

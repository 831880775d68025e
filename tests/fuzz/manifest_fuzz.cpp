#include "engine/data/manifest.h"
#include "tests/fuzz/input_file.h"

/// Each line is found again at its offset, and its media lie within its text.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  weft::refusalOf([&] {
    const weft::Manifest manifest({.path = weft::inputFile("manifest", data, size)});
    manifest.forEachLine([&](const weft::ManifestLine& line) {
      if (manifest.lineAt(line.offset, size) != line.text) std::abort();
      const weft::ManifestSample sample = manifest.parse(line.text, line.number);
      for (const weft::MediaReference& media : sample.media)
        if (media.textOffset > sample.text.size()) std::abort();
    });
  });
  return 0;
}

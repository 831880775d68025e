#include <array>

#include "profiler/import/bytes/byte_source.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto source = weft::decoded(weft::memorySource({reinterpret_cast<const char*>(data), size}));
  std::array<char, 333> block{};
  for (int blocks = 0; blocks < 1000 && source->read(block) > 0;) ++blocks;
  source->damage();
  return 0;
}

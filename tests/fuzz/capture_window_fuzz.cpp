#include "profiler/capture/capture_settings.h"
#include "tests/synthetic/scratch.h"

/// What `--steps` and a request file hold.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  weft::refusalOf([&] {
    const weft::capture::Window window =
        weft::capture::parseWindow({reinterpret_cast<const char*>(data), size});
    if (window.first < 0 || window.last < window.first) std::abort();
  });
  return 0;
}

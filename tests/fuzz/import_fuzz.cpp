#include "profiler/import/chrome_export.h"
#include "profiler/import/import.h"
#include "tests/synthetic/scratch.h"

/// The whole way, Nsight's databases included: a file is refused, or gives a run that can be exported.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const weft::Scratch scratch;
  std::ofstream(scratch / "trace", std::ios::binary)
      .write(reinterpret_cast<const char*>(data), static_cast<std::streamsize>(size));
  try {
    const weft::ImportedFile file =
        weft::importTraces({scratch / "trace"}, scratch / "run.weft", {.sortMemoryBytes = 2000}).total();
    if (file.read != file.stored + file.rejectedCount()) std::abort();
  } catch (const std::invalid_argument&) {
    if (scratch.fileCount() != 1) std::abort();
    return 0;
  }
  weft::exportChromeTrace(scratch / "run.weft", scratch / "run.trace.json");
  return 0;
}

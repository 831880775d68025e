#include <cstdlib>

#include "profiler/import/json/json_cursor.h"
#include "profiler/import/json/pickle.h"

/// Whatever is read comes out as JSON that needs no repair.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    weft::Pickle pickle({reinterpret_cast<const char*>(data), size});
    const std::string json = pickle.json(pickle.root());
    weft::JsonCursor cursor(json, true);
    std::string copy;
    cursor.copyValue(copy, weft::JsonCursor::Place::Element);
    if (cursor.repairs() != 0 || !cursor.rest().empty()) std::abort();
  } catch (const weft::PickleFault&) {
    return 0;
  }
  return 0;
}

#pragma once
#include "profiler/import/formats/chrome_reader.h"

namespace weft {

/// Whether `head` starts as Chrome trace JSON may.
bool startsAsJson(std::string_view head);

/// Walks the object, the bare array or the lines of a Chrome trace, and gives `reader` its events and header.
/// A broken event is rejected and the next one found; a file that ends early gives what came before.
void readChromeDocument(ByteSource& bytes, TraceSink& trace, ChromeReader& reader);

}  // namespace weft

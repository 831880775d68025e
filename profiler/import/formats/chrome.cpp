#include "profiler/import/formats/chrome_document.h"

namespace weft {

TraceFormat chromeFormat() {
  return {"chrome", startsAsJson, [](PeekableSource& bytes, Trace& trace) {
            ChromeReader reader(trace);
            readChromeDocument(bytes, trace, reader);
          }};
}

}  // namespace weft

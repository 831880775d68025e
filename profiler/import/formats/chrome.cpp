#include "profiler/import/formats/chrome_document.h"

namespace weft {

TraceFormat chromeFormat() {
  return {"chrome", startsAsJson, [](PeekableSource& bytes, TraceSink& trace) {
            ChromeReader reader(trace);
            readChromeDocument(bytes, trace, reader);
          }};
}

}  // namespace weft

#pragma once
#include "profiler/import/bytes/byte_source.h"
#include "profiler/import/staging/trace_sink.h"

namespace weft {

/// How much of a file's start, after decompression, decides its format.
inline constexpr std::size_t kHeadBytes = 1 << 18;

/// The file is not a trace at all, and a folder's other files are still worth reading. Thrown before any
/// event.
struct NotATrace : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

/// To add a format, write its file and list it in formats.cpp.
struct TraceFormat {
  std::string_view name;
  bool (*recognizes)(std::string_view head);
  void (*read)(PeekableSource& bytes, TraceSink& trace);
};

TraceFormat chromeFormat();
TraceFormat flightRecorderFormat();
TraceFormat kinetoFormat();
TraceFormat nsightFormat();
TraceFormat stragglerFormat();
TraceFormat weftExportFormat();

/// Reads `bytes`, already decoded, with the first format that recognizes them. Throws NotATrace, with advice.
void readTraceFile(std::unique_ptr<ByteSource> bytes, TraceSink& trace);

/// "GPU 0 stream 7", without what is -1.
std::string streamName(std::int64_t device, std::int64_t stream);

/// Notes that the file ends early, and warns of it.
void noteTruncation(TraceSink& trace, std::string_view cause);

}  // namespace weft

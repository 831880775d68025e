#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "profiler/import/formats/format.h"

namespace weft {
namespace {

constexpr std::size_t kMaxPreambleBytes = 1024;

std::string_view adviceFor(std::string_view head, const std::filesystem::path& path) {
  const std::string name = path.filename().string();
  if (head.find_first_not_of(" \t\r\n") == std::string_view::npos) return "it is empty";
  if (head.starts_with("NVIDIA Tegra Profiler") || name.ends_with(".nsys-rep") || name.ends_with(".qdrep"))
    return "it is an Nsight Systems report. Convert it with `nsys export --type sqlite`, and import the "
           "result";
  if (head.starts_with("PK\3\4") || (head.size() > 262 && head.substr(257, 5) == "ustar"))
    return "it is an archive. Unpack it, and import the files or their folder";
  if (head.starts_with("\xFD"
                       "7zXZ") ||
      head.starts_with("BZh") || head.starts_with("\x04\x22\x4D\x18"))
    return "it is compressed with neither gzip nor zstd. Decompress it first";
  if (head.starts_with('\x80')) return "it is a pickle, but not one of PyTorch's flight recorder";
  if (head.starts_with("version https://git-lfs"))
    return "it is a Git LFS pointer. Fetch it with `git lfs pull`";
  if (name.ends_with("perfetto-trace") || name.ends_with(".pftrace"))
    return "it is in Perfetto's binary format. Convert it with `traceconv json`, and import the result";
  if (const std::size_t line = std::min(head.find("\n{"), head.find("\n[")); line < kMaxPreambleBytes)
    return "it does not start as JSON. If a trace follows its first lines, remove those";
  return "Weft reads PyTorch and Chrome trace JSON, Nsight Systems SQLite exports, StragglerAnalysis "
         "timelines "
         "and PyTorch flight-recorder dumps";
}

}  // namespace

void readTraceFile(std::unique_ptr<ByteSource> bytes, TraceSink& trace) {
  // The more particular formats come first: most are also Chrome trace JSON.
  const std::array formats{nsightFormat(),    weftExportFormat(), flightRecorderFormat(),
                           stragglerFormat(), kinetoFormat(),     chromeFormat()};
  PeekableSource source(std::move(bytes));
  const std::string_view head = source.peek(kHeadBytes);
  ImportedFile& file = trace.file();
  for (const TraceFormat& format : formats) {
    if (!format.recognizes(head)) continue;
    file.format = format.name;
    format.read(source, trace);
    if (const std::string damage = source.damage(); !damage.empty() && !file.truncated)
      trace.warn(fmt::format("'{}' was read to its end, but {}. Its events may be wrong; copy it again.",
                             file.path.string(), damage));
    return;
  }
  const std::string damage = source.damage();
  throw NotATrace(fmt::format("'{}' is not a trace: {}.", file.path.string(),
                              damage.empty() ? adviceFor(head, file.path) : damage));
}

std::string streamName(std::int64_t device, std::int64_t stream) {
  return (device < 0 ? "GPU" : fmt::format("GPU {}", device)) +
         (stream < 0 ? "" : fmt::format(" stream {}", stream));
}

void noteTruncation(TraceSink& trace, std::string_view cause) {
  ImportedFile& file = trace.file();
  file.truncated = true;
  trace.warn(fmt::format("'{}' is truncated: {}. The whole events before that were imported.",
                         file.path.string(), cause));
}

}  // namespace weft

// The input is a count of chunks, a flag, and the start of each chunk. With the flag, checksums are made
// right, since a fuzzer would hardly get past them.
#include <sys/mman.h>
#include <unistd.h>

#include <fuzzer/FuzzedDataProvider.h>
#include <stdexcept>

#include "profiler/capture/capture_events.h"
#include "profiler/capture/spool_records.h"

namespace {
using namespace weft;

void mendChecksums(std::string& chunk) {
  for (std::size_t at = 0; at + 8 <= chunk.size();) {
    spool::RecordHeader header;
    std::memcpy(&header, &chunk[at], sizeof header);
    if (header.words == 0 || at + header.words * 8UL > chunk.size()) return;
    header.checksum = spool::checksumOf(chunk.data() + at + 8, header.words, header.type);
    std::memcpy(&chunk[at], &header, sizeof header);
    at += header.words * 8UL;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider input(data, size);
  const int file = memfd_create("spool", 0);
  const auto put = [file](const void* bytes, std::size_t count, std::size_t offset) {
    if (pwrite(file, bytes, count, static_cast<off_t>(offset)) < 0) std::abort();
  };
  const bool mended = input.ConsumeBool();
  spool::FileHeader header{spool::kMagic, spool::kVersion, 0, 1, input.ConsumeIntegral<std::uint8_t>()};
  if (input.ConsumeIntegral<std::uint8_t>() == 255) input.ConsumeData(&header, sizeof header);
  put(&header, sizeof header, 0);

  SpoolReader reader("/proc/self/fd/" + std::to_string(file));
  ReplayObserver nobody;
  try {
    for (std::size_t index = 0; index < 8 && input.remaining_bytes() > 0; ++index) {
      std::string chunk = input.ConsumeRandomLengthString();
      if (mended) mendChecksums(chunk);
      put(chunk.data(), chunk.size(), spool::kHeaderBytes + index * spool::kChunkBytes);
      if (input.ConsumeBool() && input.remaining_bytes() > 0) continue;
      const auto decode = [&](const SpoolRecord& record) {
        replayRecord(record, nobody);
        capture::decode(record);
      };
      while (reader.poll(decode, 1)) continue;
    }
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): how a foreign file is refused.
  }
  close(file);
  return 0;
}

#include "storage/spool/spool_reader.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <stdexcept>

#include "storage/spool/spool_fields.h"
#include "storage/spool/spool_format.h"

namespace weft {
namespace {

constexpr std::size_t kRecordHeaderBytes = sizeof(spool::RecordHeader);

spool::RecordHeader headerAt(std::string_view bytes) {
  std::uint64_t word = 0;
  if (bytes.size() >= sizeof word) std::memcpy(&word, bytes.data(), sizeof word);
  return std::bit_cast<spool::RecordHeader>(word);
}

/// The size of the record at the start of `bytes`, or 0 unless it is whole and sound.
std::size_t soundSize(std::string_view bytes) {
  const spool::RecordHeader header = headerAt(bytes);
  const std::size_t size = std::size_t{header.words} * 8;
  if (size == 0 || size > bytes.size()) return 0;
  return spool::checksumOf(bytes.data() + sizeof header, header.words, header.type) == header.checksum ? size
                                                                                                       : 0;
}

}  // namespace

/// Reads rather than maps, since touching a mapping of a file that was cut short would be fatal.
class SpoolReader::File {
public:
  explicit File(const std::filesystem::path& path)
      : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {}
  ~File() {
    if (file_ >= 0) close(file_);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  std::string read(std::uint64_t offset, std::size_t size) const {
    std::string bytes(size, '\0');
    std::size_t done = 0;
    while (done < size) {
      const ssize_t got = pread(file_, bytes.data() + done, size - done, static_cast<off_t>(offset + done));
      if (got < 0 && errno == EINTR) continue;
      if (got <= 0) break;
      done += static_cast<std::size_t>(got);
    }
    bytes.resize(done);
    return bytes;
  }

  std::optional<spool::FileHeader> header() const {
    const std::string bytes = read(0, sizeof(spool::FileHeader));
    if (bytes.size() < sizeof(spool::FileHeader)) return std::nullopt;
    spool::FileHeader header;
    std::memcpy(&header, bytes.data(), sizeof header);
    return header;
  }

private:
  int file_;
};

const std::optional<SpoolSource>& SpoolReader::source() {
  if (source_) return source_;
  const File file(path_);
  const std::optional<spool::FileHeader> first = file.header();
  if (!first || first->magic == decltype(first->magic){}) return source_;
  // The magic is written last, so only a read that began after it was seen is sure of the other fields.
  spool::FileHeader header = file.header().value_or(*first);
  if (header.magic != spool::kMagic)
    throw std::invalid_argument(
        fmt::format("'{}' is not a Weft spool, or its start is damaged.", path_.string()));
  if (header.version != spool::kVersion)
    throw std::invalid_argument(fmt::format(
        "'{}' is a spool of format {}, and this Weft reads format {}. Use the Weft that wrote it.",
        path_.string(), header.version, spool::kVersion));
  header.host.back() = '\0';
  source_ = SpoolSource{header.rank, header.pid, header.host.data()};
  return source_;
}

bool SpoolReader::poll(const Handler& onRecord, std::uint64_t maxChunks) {
  if (!source()) return false;
  const File file(path_);
  const std::optional<spool::FileHeader> header = file.header();
  if (!header) return false;
  dropped_ = header->dropped;

  for (std::uint64_t taken = 0; chunks_ < header->chunks && !ended_ && taken < maxChunks;
       ++chunks_, ++taken) {
    const std::uint64_t start = spool::kHeaderBytes + chunks_ * spool::kChunkBytes;
    const std::string bytes = file.read(start, 64);
    const std::size_t size = soundSize(bytes);
    if (size == 0 || headerAt(bytes).type != spool::kChunkRecord) {
      ++damaged_;
      ended_ = true;
      break;
    }
    spool::FieldReader fields(std::string_view(bytes).substr(kRecordHeaderBytes));
    const int stream = fields.integer<int>();
    Cursor& cursor = cursors_[stream];
    drain(file, cursor, stream, onRecord);
    // Zeros in place of records look like the end of a chunk.
    if (!cursor.damaged && cursor.end - cursor.offset != fields.integer<std::uint64_t>()) markDamaged(cursor);
    if (!cursor.damaged) cursor = {start + size, start + spool::kChunkBytes};
  }
  for (auto& [stream, cursor] : cursors_) drain(file, cursor, stream, onRecord);
  return chunks_ < header->chunks && !ended_;
}

void SpoolReader::markDamaged(Cursor& cursor) {
  ++damaged_;
  cursor = {.damaged = true};
}

void SpoolReader::drain(const File& file, Cursor& cursor, int stream, const Handler& onRecord) {
  std::uint64_t wanted = 4096;
  bool secondLook = false;
  while (cursor.offset < cursor.end) {
    const std::string bytes = file.read(cursor.offset, std::min(wanted, cursor.end - cursor.offset));
    std::string_view rest = bytes;
    while (const std::size_t size = soundSize(rest)) {
      onRecord({stream, headerAt(rest).type, rest.substr(kRecordHeaderBytes, size - kRecordHeaderBytes)});
      rest.remove_prefix(size);
      cursor.offset += size;
      secondLook = false;
    }
    if (rest.size() >= kRecordHeaderBytes && std::bit_cast<std::uint64_t>(headerAt(rest)) == 0) return;
    if (secondLook && cursor.offset < cursor.end) markDamaged(cursor);
    // The record may pass the end of this read, or have been written during it.
    secondLook = true;
    wanted = spool::kChunkBytes;
  }
}

}  // namespace weft

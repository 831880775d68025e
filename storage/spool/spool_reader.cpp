#include "storage/spool/spool_reader.h"

#include <fmt/core.h>

#include <stdexcept>

#include "storage/spool/spool_file.h"

namespace weft {

const std::optional<SpoolSource>& SpoolReader::source() {
  if (source_) return source_;
  const std::optional<spool::FileHeader> first = SpoolFile(path_).header();
  if (!first || first->magic == decltype(first->magic){}) return source_;
  // The magic is written last, so only a read that began after it was seen is sure of the other fields.
  spool::FileHeader header = SpoolFile(path_).header().value_or(*first);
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
  const Backlog backlog = pollEach(onRecord, maxChunks, maxChunks);
  return backlog.own || backlog.companion;
}

SpoolReader::Backlog SpoolReader::pollEach(const Handler& onRecord, std::uint64_t maxOwnChunks,
                                           std::uint64_t maxCompanionChunks) {
  if (!source()) return {};
  const bool more = pollOwn(onRecord, maxOwnChunks);
  if (companion_.empty()) {
    SpoolReader companion(path_.string() + spool::kDetailSuffix);
    if (!SpoolFile(companion.path_).header()) return {more};
    companion.source_ = source_;
    companion_.push_back(std::move(companion));
  }
  return {more, companion_[0].pollOwn(onRecord, maxCompanionChunks)};
}

bool SpoolReader::pollOwn(const Handler& onRecord, std::uint64_t maxChunks) {
  const SpoolFile file(path_);
  const std::optional<spool::FileHeader>& header = file.header();
  if (!header) return false;
  dropped_ = header->dropped;

  for (std::uint64_t taken = 0; taken < maxChunks && !ended_; ++chunks_, ++taken) {
    chunks_ = file.firstKeptFrom(chunks_);
    if (chunks_ >= header->chunks) break;
    const std::optional<SpoolChunk> chunk = file.chunk(chunks_);
    if (!chunk && file.isDiscarded(chunks_)) continue;
    if (!chunk) {
      ++damaged_;
      ended_ = true;
      break;
    }
    Cursor& cursor = cursors_[chunk->stream];
    drain(file, cursor, chunk->stream, onRecord);
    if (cursor.damaged) continue;
    const SpoolFile::Join join = file.join(cursor.offset, *chunk);
    cursor.offset = chunk->firstRecord;
    if (join == SpoolFile::Join::Gap) onRecord({chunk->stream, kGapRecord, {}});
    if (join == SpoolFile::Join::Broken) markDamaged(cursor);
  }
  for (auto& [stream, cursor] : cursors_) drain(file, cursor, stream, onRecord);
  return chunks_ < header->chunks && !ended_;
}

void SpoolReader::markDamaged(Cursor& cursor) {
  ++damaged_;
  cursor = {.damaged = true};
}

void SpoolReader::drain(const SpoolFile& file, Cursor& cursor, int stream, const Handler& onRecord) {
  const auto takeAll = [&onRecord](const SpoolRecord& record) {
    onRecord(record);
    return true;
  };
  if (file.drain(cursor.offset, stream, takeAll) == SpoolFile::Halt::Unsound) markDamaged(cursor);
}

std::vector<std::int64_t> SpoolReader::bookmark() const {
  std::vector<std::int64_t> numbers{static_cast<std::int64_t>(chunks_), damaged_, ended_ ? 1 : 0};
  for (const auto& [stream, cursor] : cursors_)
    numbers.insert(numbers.end(), {stream, cursor.damaged ? -1 : static_cast<std::int64_t>(cursor.offset)});
  return numbers;
}

void SpoolReader::resume(const std::vector<std::int64_t>& bookmark) {
  if (bookmark.size() < 3) return;
  chunks_ = static_cast<std::uint64_t>(bookmark[0]);
  damaged_ = static_cast<int>(bookmark[1]);
  ended_ = bookmark[2] != 0;
  for (std::size_t at = 3; at + 1 < bookmark.size(); at += 2)
    cursors_[static_cast<int>(bookmark[at])] =
        bookmark[at + 1] < 0 ? Cursor{.damaged = true} : Cursor{static_cast<std::uint64_t>(bookmark[at + 1])};
}

}  // namespace weft

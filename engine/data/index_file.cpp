#include "engine/data/index_file.h"

#include <fmt/format.h>
#include <sys/file.h>
#include <xxhash.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <random>

namespace weft {
namespace {
namespace fs = std::filesystem;

/// In the file's name, so that versions of Weft can share a cache. Raise it when a record's meaning changes.
constexpr int kIndexVersion = 1;

/// The samples follow it, and then the media.
struct Header {
  std::uint64_t checksum = 0, samples = 0, media = 0;
  IndexSummary summary;
};
static_assert(sizeof(Header) == 72 && sizeof(SampleRecord) == 24 && sizeof(MediaRecord) == 16);

std::uint64_t checksumOf(const IndexTables& tables) {
  std::uint64_t hash = XXH3_64bits(&tables.summary, sizeof tables.summary);
  hash = XXH3_64bits_withSeed(tables.samples.data(), tables.samples.size_bytes(), hash);
  return XXH3_64bits_withSeed(tables.media.data(), tables.media.size_bytes(), hash);
}

fs::path cacheFolder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && cache[0] == '/') return cache;
  if (const char* home = std::getenv("HOME"); home != nullptr && home[0] == '/')
    return fs::path(home) / ".cache";
  return {};
}

void write(std::ostream& out, std::span<const std::byte> bytes) {
  out.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

}  // namespace

IndexFile::IndexFile(const fs::path& manifest) {
  const fs::path cache = cacheFolder();
  if (cache.empty()) return;
  const std::string& name = manifest.native();
  path_ = cache / "weft" / "index" /
          fmt::format("{:016x}.v{}", XXH3_64bits(name.data(), name.size()), kIndexVersion);
}

std::optional<IndexTables> IndexFile::load(std::uint64_t manifestHash) const {
  try {
    const OpenFile file(path_);
    if (file.size() < sizeof(Header)) return std::nullopt;
    const std::shared_ptr<const std::byte> bytes = file.map();
    Header header;
    std::memcpy(&header, bytes.get(), sizeof header);
    if (header.summary.manifestHash != manifestHash || header.samples > file.size() ||
        header.media > file.size() ||
        sizeof header + header.samples * sizeof(SampleRecord) + header.media * sizeof(MediaRecord) !=
            file.size())
      return std::nullopt;
    const auto* samples = reinterpret_cast<const SampleRecord*>(bytes.get() + sizeof header);
    const auto* media = reinterpret_cast<const MediaRecord*>(samples + header.samples);
    IndexTables tables{header.summary, {samples, header.samples}, {media, header.media}, bytes};
    if (checksumOf(tables) != header.checksum) return std::nullopt;
    return tables;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

bool IndexFile::store(const IndexTables& tables) const {
  if (path_.empty()) return false;
  // Some cluster file systems grant every lock, so two writers must not share a name.
  const fs::path partial = fmt::format("{}.{:08x}.partial", path_.string(), std::random_device()());
  const std::array header{
      Header{checksumOf(tables), tables.samples.size(), tables.media.size(), tables.summary}};
  std::ofstream out(partial, std::ios::binary);
  write(out, std::as_bytes(std::span(header)));
  write(out, std::as_bytes(tables.samples));
  write(out, std::as_bytes(tables.media));
  out.close();
  if (out && std::rename(partial.c_str(), path_.c_str()) == 0) return true;
  std::error_code ignored;
  fs::remove(partial, ignored);
  return false;
}

void IndexFile::discard() const {
  std::error_code ignored;
  fs::remove(path_, ignored);
}

std::shared_ptr<void> IndexFile::lock() const {
  if (path_.empty()) return {};
  std::error_code ignored;
  fs::create_directories(path_.parent_path(), ignored);
  std::FILE* file = std::fopen((path_.string() + ".lock").c_str(), "ae");
  if (file == nullptr) return {};
  while (::flock(::fileno(file), LOCK_EX) != 0 && errno == EINTR) {
  }
  return std::shared_ptr<std::FILE>(file, [](std::FILE* open) { std::fclose(open); });
}

}  // namespace weft

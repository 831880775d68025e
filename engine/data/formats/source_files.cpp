#include "engine/data/formats/source_files.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>

#include "engine/data/formats/file_pattern.h"
#include "engine/data/formats/tar_archive.h"

namespace weft {
namespace {
namespace fs = std::filesystem;

/// A folder is read as the first of these that it has files of.
auto sampleFormats() {
  return std::array{webDatasetFormat(), folderFormat(), jsonFormat(), csvFormat(), textFormat()};
}

bool isFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool isThere(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

/// Whether a line starts as a JSON object does, whatever the file is called.
bool startsWithObject(std::string_view head) {
  constexpr std::string_view kBlank = " \t\r\n\xEF\xBB\xBF";
  const std::size_t open = head.find_first_not_of(kBlank);
  if (open == std::string_view::npos || head[open] != '{') return false;
  const std::size_t key = head.find_first_not_of(kBlank, open + 1);
  return key != std::string_view::npos && head[key] == '"';
}

}  // namespace

SourceFiles::SourceFiles(const SourceConfig& source) : source_(source) {
  try {
    findFiles();
    if (source_.format == SourceFormat::Auto)
      source_.format = names_.empty() ? formatOfFolder() : formatOfFile(names_.front());
  } catch (const std::runtime_error& error) {
    refuse(source_.path, error.what());
  }
  for (const SampleFormat& format : sampleFormats())
    if (format.id == source_.format) format_ = format;
}

void SourceFiles::refuse(const fs::path& path, std::string_view reason) const {
  throw std::invalid_argument(
      fmt::format("{0}: {1}. Set data.sources.{2}.path to a manifest, a folder or shards, or "
                  "data.sources.{2}.weight to 0.",
                  path.string(), reason, source_.name));
}

void SourceFiles::findFiles() {
  const fs::path& path = source_.path;
  if (isFolder(path)) {
    folder_ = path;
    if (source_.format != SourceFormat::Auto) return;
    // As in Hugging Face's image and audio folders.
    for (const char* table : {"metadata.jsonl", "metadata.csv"})
      if (names_.empty() && isThere(path / table)) names_.emplace_back(table);
    if (!names_.empty() && source_.fileField.empty()) source_.fileField = "file_name";
    return;
  }
  // Folders that exist are meant as they are spelled, whatever characters they have.
  folder_ = path.parent_path();
  while (folder_.has_relative_path() && !isFolder(folder_)) folder_ = folder_.parent_path();
  const std::string rest = path.lexically_relative(folder_);
  names_ = isThere(path) ? std::vector{rest} : expandPattern(folder_, rest);
  if (names_.empty()) throw std::runtime_error("No file matches this pattern");
}

SourceFormat SourceFiles::formatOfFolder() const {
  const auto formats = sampleFormats();
  auto best = formats.size();
  walkFolder(folder_, [&](const std::string& name) {
    for (std::size_t at = 0; at < best; ++at)
      if (formats[at].claims(name)) best = at;
    return best == formats.size() || formats[best].isText;
  });
  if (best == formats.size()) throw std::runtime_error("This folder has no media, shards, JSON, CSV or text");
  return formats[best].id;
}

SourceFormat SourceFiles::formatOfFile(const std::string& name) const {
  std::string head;
  try {
    head = OpenFile(pathOf(name)).read(0, 512);
  } catch (const std::runtime_error& error) {
    refuse(pathOf(name), error.what());
  }
  if (looksLikeTar(head)) return SourceFormat::Webdataset;
  if (startsWithObject(head)) return SourceFormat::Json;
  for (const SampleFormat& format : sampleFormats())
    if (format.claims(name)) return format.id;
  return SourceFormat::Json;
}

void SourceFiles::forEach(const std::function<void(const std::string&)>& visit) const {
  for (const std::string& name : names_) visit(name);
  if (!names_.empty()) return;
  walkFolder(folder_, [&](const std::string& name) {
    if (format_.claims(name)) visit(name);
    return true;
  });
}

std::unique_ptr<SampleFile> SourceFiles::open(std::string_view name) const {
  try {
    return format_.open(pathOf(name), source_);
  } catch (const std::runtime_error& error) {
    refuse(pathOf(name), error.what());
  }
}

FileListing SourceFiles::listing() const {
  FileListing listing;
  const auto add = [&](const std::string& name) {
    listing.names = XXH3_64bits_withSeed(name.data(), name.size(), listing.names);
    // Media and captions are too many to look at here. The index has a spot check for them.
    if (format_.id == SourceFormat::Folder) return true;
    struct stat status{};
    if (::stat(pathOf(name).c_str(), &status) != 0)
      refuse(pathOf(name), std::generic_category().message(errno));
    const std::array<std::int64_t, 5> facts{status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                                            format_.isText ? status.st_ctim.tv_sec : 0,
                                            format_.isText ? status.st_ctim.tv_nsec : 0};
    listing.stamps = XXH3_64bits_withSeed(facts.data(), sizeof facts, listing.stamps);
    listing.bytes += status.st_size;
    return true;
  };
  try {
    if (format_.id == SourceFormat::Folder && names_.empty())
      walkFolder(folder_, add);
    else
      forEach(add);
  } catch (const std::runtime_error& error) {
    refuse(source_.path, error.what());
  }
  return listing;
}

std::uint64_t SourceFiles::contentHash() const {
  constexpr std::size_t kBlockBytes = 1 << 20;  // Checkpoints hold this hash, so it must not change.
  std::uint64_t hash = 0;
  forEach([&](const std::string& name) {
    try {
      const OpenFile file(pathOf(name));
      for (std::uint64_t offset = 0; offset < file.size(); offset += kBlockBytes) {
        const std::string block = file.read(offset, kBlockBytes);
        hash = XXH3_64bits_withSeed(block.data(), block.size(), hash);
      }
    } catch (const std::runtime_error& error) {
      refuse(pathOf(name), error.what());
    }
  });
  return hash;
}

}  // namespace weft

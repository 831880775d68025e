#pragma once
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "engine/data/manifest.h"
#include "engine/data/media.h"

namespace weft {

using IndexProgress = std::function<void(const std::string& message)>;

struct SampleRecord {
  std::uint64_t offset = 0;  ///< Of its line in the manifest.
  std::uint32_t line = 0, lineHash = 0;
  std::uint32_t textBytes = 0;
  std::uint32_t firstMedia = 0;  ///< Its media end where the next sample's begin.
};

struct MediaRecord {
  std::uint32_t textOffset : 31 = 0;
  std::uint32_t isAudio : 1 = 0;
  MediaSize size;
  std::uint32_t stamp = 0;  ///< The file's fileStamp when its header was read.

  Modality modality() const { return isAudio != 0 ? Modality::Audio : Modality::Image; }
};

struct IndexSummary {
  std::uint64_t manifestHash = 0;
  std::uint64_t fingerprint = 0;  ///< Of the manifest and the sizes of its media.
  std::uint64_t unreadable = 0;   ///< Media files.
  /// The first sample with each; -1 if there is none.
  std::int64_t firstPicture = -1, firstClip = -1, firstUnreadable = -1;
};

/// A manifest's samples and the sizes of their media. It does not depend on the job.
struct IndexTables {
  IndexSummary summary;
  std::span<const SampleRecord> samples;
  std::span<const MediaRecord> media;
  std::shared_ptr<const void> storage;  ///< Keeps the spans alive.
};

std::uint32_t lineHashOf(std::string_view line);

/// Reads every line and every media header. Throws std::invalid_argument for a bad line.
IndexTables buildIndex(const Manifest& manifest, std::uint64_t manifestHash, const IndexProgress& progress);

/// A manifest's index in the user's cache folder. A cache that cannot be used only costs time.
class IndexFile {
public:
  explicit IndexFile(const std::filesystem::path& manifest);

  /// Nothing if the file is absent, damaged, or of another version or manifest.
  std::optional<IndexTables> load(std::uint64_t manifestHash) const;
  /// Readers see the old file or the whole new one. False if the cache cannot be written.
  bool store(const IndexTables& tables) const;
  void discard() const;
  /// Waits for any other process that is building this index, and keeps others waiting while the result
  /// lives.
  [[nodiscard]] std::shared_ptr<void> lock() const;
  const std::filesystem::path& path() const { return path_; }

private:
  std::filesystem::path path_;  ///< Empty if the user has no cache folder.
};

}  // namespace weft

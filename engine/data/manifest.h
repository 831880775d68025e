#pragma once
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/data/open_file.h"
#include "engine/job/job.h"

namespace weft {

struct MediaReference {
  Modality modality = Modality::Image;
  std::uint32_t textOffset = 0;  ///< Bytes of text before it.
  std::filesystem::path path;
};

/// A line of a manifest.
struct ManifestSample {
  std::string text;                   ///< Without the markers.
  std::vector<MediaReference> media;  ///< In the order of their markers.
};

struct ManifestLine {
  std::string_view text;  ///< Without blanks around it.
  std::uint64_t offset = 0;
  std::uint32_t number = 0;  ///< From 1.
};

/// A JSON Lines file of samples. Throws std::invalid_argument, naming the file, the line and the fix.
class Manifest {
public:
  explicit Manifest(const SourceConfig& source);

  const std::filesystem::path& path() const { return path_; }
  std::uint64_t size() const { return file_->size(); }
  std::uint64_t contentHash() const;
  /// Visits the lines that are not blank.
  void forEachLine(const std::function<void(const ManifestLine&)>& visit) const;
  /// The first line within these bytes.
  std::string lineAt(std::uint64_t offset, std::uint64_t end) const;
  ManifestSample parse(std::string_view line, std::uint32_t number) const;
  /// "file:line"
  std::string place(std::uint32_t line) const;

private:
  void checkFormat() const;

  std::filesystem::path path_, folder_;
  std::unique_ptr<OpenFile> file_;
};

}  // namespace weft

#pragma once
#include <cstdint>
#include <span>
#include <string>

#include "engine/data/index_file.h"

namespace weft {

/// A manifest with its index. Const members may be called from several threads.
class Source {
public:
  /// Reuses the cached index unless the manifest or its media have changed. Throws std::invalid_argument.
  Source(const SourceConfig& config, const IndexProgress& progress);

  std::int64_t samples() const { return std::ssize(tables_.samples); }
  const IndexSummary& summary() const { return tables_.summary; }
  std::uint32_t textBytes(std::int64_t sample) const { return tables_.samples[sample].textBytes; }
  std::span<const MediaRecord> media(std::int64_t sample) const;
  /// "file:line"
  std::string place(std::int64_t sample) const { return manifest_.place(tables_.samples[sample].line); }

  /// Throws std::runtime_error if the manifest was rewritten since it was indexed.
  ManifestSample read(std::int64_t sample) const;
  /// Decodes the slot's picture or clip. Throws MediaError.
  void decode(std::int64_t sample, const EncoderConfig& encoder, const MediaSlot& slot,
              std::span<std::byte> rows) const;

private:
  bool loadCurrentIndex(std::uint64_t manifestHash);
  bool mediaAreUnchanged() const;
  void reportUnreadable(const IndexProgress& progress) const;

  Manifest manifest_;
  IndexFile cache_;
  IndexTables tables_;
};

}  // namespace weft

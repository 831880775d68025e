#include "engine/data/source.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/data/media_error.h"

namespace weft {

Source::Source(const SourceConfig& config, const IndexProgress& progress)
    : manifest_(config), cache_(config.path) {
  const std::uint64_t hash = manifest_.contentHash();
  if (!loadCurrentIndex(hash)) {
    const std::shared_ptr<void> lock = cache_.lock();
    if (!loadCurrentIndex(hash)) {
      tables_ = buildIndex(manifest_, hash, progress);
      if (!cache_.store(tables_))
        progress(
            fmt::format("Cannot save the index of {}, so every start will build it. Set XDG_CACHE_HOME to a "
                        "writable folder with free space.",
                        config.path.string()));
      else if (std::optional<IndexTables> mapped = cache_.load(hash))
        tables_ = std::move(*mapped);  // Its memory is shared with the other ranks.
    }
  }
  if (samples() == 0)
    throw std::invalid_argument(
        fmt::format("{}: This manifest has no samples. Add some, or set data.sources.{}.weight to 0.",
                    config.path.string(), config.name));
  reportUnreadable(progress);
}

bool Source::loadCurrentIndex(std::uint64_t manifestHash) {
  std::optional<IndexTables> loaded = cache_.load(manifestHash);
  if (!loaded) return false;
  tables_ = std::move(*loaded);
  return mediaAreUnchanged();
}

/// Every rank cannot look at millions of files on every start, so a large source gets a spot check here, and
/// decode() catches the rest.
bool Source::mediaAreUnchanged() const {
  constexpr std::size_t kCheckedInFull = 10000, kSpotChecks = 1000;
  const auto unchanged = [&](std::int64_t sample) {
    const std::span<const MediaRecord> records = media(sample);
    return records.empty() ||
           std::ranges::equal(records, read(sample).media, {}, &MediaRecord::stamp,
                              [](const MediaReference& file) { return fileStamp(file.path); });
  };
  if (tables_.media.empty()) return true;
  if (summary().firstUnreadable >= 0 && !unchanged(summary().firstUnreadable)) return false;
  const std::int64_t stride =
      tables_.media.size() <= kCheckedInFull ? 1 : samples() / std::int64_t{kSpotChecks} + 1;
  for (std::int64_t sample = 0; sample < samples(); sample += stride)
    if (!unchanged(sample)) return false;
  return true;
}

void Source::reportUnreadable(const IndexProgress& progress) const {
  if (summary().unreadable == 0) return;
  const std::int64_t sample = summary().firstUnreadable;
  const std::span<const MediaRecord> records = media(sample);
  const MediaReference file =
      read(sample).media.at(std::ranges::find(records, MediaSize{}, &MediaRecord::size) - records.begin());
  std::string reason;
  try {
    probeMedia(OpenFile(file.path), file.modality);
    // The fault has passed, as a network's or a permission's does.
    cache_.discard();
    reason = "It could not be read while indexing; start again to index it anew";
  } catch (const std::runtime_error& error) {
    reason = error.what();
  }
  const std::string first = fmt::format("{}: Cannot read {}: {}.", place(sample), file.path.string(), reason);
  if (summary().unreadable == tables_.media.size())
    throw std::invalid_argument(
        fmt::format("{} None of the manifest's {} media file(s) can be read. Check their "
                    "paths, which are relative to the manifest.",
                    first, tables_.media.size()));
  progress(fmt::format("{} In all, {} of {} media files cannot be read; their samples will give no loss.",
                       first, summary().unreadable, tables_.media.size()));
}

std::span<const MediaRecord> Source::media(std::int64_t sample) const {
  const std::size_t first = tables_.samples[sample].firstMedia;
  const std::size_t end =
      sample + 1 < samples() ? tables_.samples[sample + 1].firstMedia : tables_.media.size();
  return tables_.media.subspan(first, end - first);
}

ManifestSample Source::read(std::int64_t sample) const {
  const SampleRecord& record = tables_.samples[sample];
  const std::string line = manifest_.lineAt(
      record.offset, sample + 1 < samples() ? tables_.samples[sample + 1].offset : manifest_.size());
  if (lineHashOf(line) != record.lineHash)
    throw std::runtime_error(place(sample) +
                             ": The manifest was changed while the job was reading it. Start the job again.");
  return manifest_.parse(line, record.line);
}

void Source::decode(std::int64_t sample, const EncoderConfig& encoder, const MediaSlot& slot,
                    std::span<std::byte> rows) const {
  const std::span<const MediaRecord> records = media(sample);
  std::size_t at = 0;
  for (int earlier = slot.item; at < records.size(); ++at)
    if (records[at].modality() == encoder.modality && earlier-- == 0) break;
  const std::filesystem::path path = read(sample).media.at(at).path;
  try {
    const OpenFile file(path);
    const MediaRecord& record = records[at];
    const bool suspect = record.size == MediaSize{} || record.stamp != fileStamp(path);
    if (suspect && probeMedia(file, encoder.modality) != record.size) {
      cache_.discard();
      throw MediaError("It has changed since it was indexed; the next start will index it anew");
    }
    writeRows(file, encoder, slot, rows);
  } catch (const std::runtime_error& error) {
    throw MediaError(fmt::format("{}: Cannot decode {}: {}.", place(sample), path.string(), error.what()));
  }
}

}  // namespace weft

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <limits>
#include <thread>

#include "engine/data/index_file.h"

namespace weft {
namespace {
using Clock = std::chrono::steady_clock;

constexpr std::size_t kFilesInBatch = 2048, kFilesForEachThread = 16;
constexpr unsigned kMaxThreads = 16;
constexpr std::chrono::seconds kProgressEvery{2};

struct Records {
  std::vector<SampleRecord> samples;
  std::vector<MediaRecord> media;
};

void probe(const std::filesystem::path& path, MediaRecord& record) {
  record.stamp = fileStamp(path);
  try {
    record.size = probeMedia(OpenFile(path), record.modality());
  } catch (const std::runtime_error&) {
    record.size = {};
  }
}

/// Headers are read in parallel, since each is a wait for a disk or a network.
void probeAll(std::span<const std::filesystem::path> paths, std::span<MediaRecord> records) {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < paths.size(); i = next++) probe(paths[i], records[i]);
  };
  const std::size_t threads = std::min<std::size_t>(
      std::clamp(std::thread::hardware_concurrency(), 1U, kMaxThreads), paths.size() / kFilesForEachThread);
  std::vector<std::future<void>> helpers;
  for (std::size_t i = 1; i < threads; ++i) helpers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

IndexSummary summarize(const Records& records, std::uint64_t manifestHash) {
  IndexSummary summary{.manifestHash = manifestHash, .fingerprint = manifestHash};
  for (std::size_t i = 0; i < records.media.size(); ++i) {
    const MediaRecord& media = records.media[i];
    const auto noteFirst = [&](std::int64_t& first) {
      if (first < 0)
        first = std::ranges::upper_bound(records.samples, i, {}, &SampleRecord::firstMedia) -
                records.samples.begin() - 1;
    };
    summary.fingerprint = XXH3_64bits_withSeed(&media.size, sizeof media.size, summary.fingerprint);
    noteFirst(media.modality() == Modality::Image ? summary.firstPicture : summary.firstClip);
    if (media.size != MediaSize{}) continue;
    ++summary.unreadable;
    noteFirst(summary.firstUnreadable);
  }
  return summary;
}

}  // namespace

std::uint32_t lineHashOf(std::string_view line) {
  return static_cast<std::uint32_t>(XXH3_64bits(line.data(), line.size()));
}

IndexTables buildIndex(const Manifest& manifest, std::uint64_t manifestHash, const IndexProgress& progress) {
  const auto records = std::make_shared<Records>();
  std::vector<std::filesystem::path> unprobed;  // The paths of the last media records.
  const auto probePending = [&] {
    probeAll(unprobed, std::span(records->media).last(unprobed.size()));
    unprobed.clear();
  };
  progress(fmt::format("Indexing {}", manifest.path().string()));
  Clock::time_point reported = Clock::now();
  manifest.forEachLine([&](const ManifestLine& line) {
    ManifestSample sample = manifest.parse(line.text, line.number);
    if (records->media.size() + sample.media.size() > std::numeric_limits<std::uint32_t>::max())
      throw std::invalid_argument(
          manifest.place(line.number) +
          ": This is the most media that a manifest may name. Split it into several sources.");
    records->samples.push_back({line.offset, line.number, lineHashOf(line.text),
                                static_cast<std::uint32_t>(sample.text.size()),
                                static_cast<std::uint32_t>(records->media.size())});
    for (MediaReference& media : sample.media) {
      records->media.push_back(
          {.textOffset = media.textOffset, .isAudio = media.modality == Modality::Audio ? 1U : 0U});
      unprobed.push_back(std::move(media.path));
    }
    if (unprobed.size() >= kFilesInBatch) probePending();
    if (Clock::now() - reported < kProgressEvery) return;
    reported = Clock::now();
    progress(fmt::format("Indexing {}: {}%", manifest.path().string(), 100 * line.offset / manifest.size()));
  });
  probePending();
  return {summarize(*records, manifestHash), records->samples, records->media, records};
}

}  // namespace weft

#include "views/scene/timeline/band_cache.h"

#include <chrono>
#include <utility>

namespace weft {
namespace {

constexpr int kMostShapes = 32000;
constexpr std::size_t kManyRanks = 32;
constexpr float kPixelsAhead = 120;
/// Rows appear in batches of this much reading, and a viewport that has moved on is heeded after it.
constexpr std::chrono::milliseconds kBatch(40);

/// `wanted` is two screens wide.
bool serves(const BandQuery& held, const BandQuery& wanted) {
  const std::int64_t slackNs = (wanted.endNs - wanted.startNs) / 5;
  const double coarseness = held.pixelNs() / wanted.pixelNs();
  return held.revision == wanted.revision && held.highlight == wanted.highlight && coarseness > 0.7 &&
         coarseness < 1.25 && held.startNs <= wanted.startNs + slackNs &&
         held.endNs >= wanted.endNs - slackNs;
}

}  // namespace

BandCache::BandCache(const std::filesystem::path& file, const RunWorker::Host& host)
    : worker_(file, {host.wake, [this, failed = host.failed](const std::string& message) {
                       if (!std::exchange(failed_, true)) failed(message);
                     }}) {}

void BandCache::clear(TimelinePicture& picture) {
  worker_.cancel();
  picture.bands.clear();
  turns_.clear();
}

bool BandCache::update(TimelinePicture& picture, const Viewport& viewport, const Highlight& highlight) {
  worker_.deliver();
  const bool changed = !arrived_.empty();
  for (auto& [key, band] : std::exchange(arrived_, {})) {
    picture.bands[key] = std::move(band);
    turns_[key] = ++turn_;
    failed_ = false;
  }
  if (worker_.busy() || viewport.size.width < 1) return changed;

  const RowLayout layout(*picture.tree, picture.arrangement, viewport);
  BandQuery query = bandQueryFor(picture.tree->outline(), viewport.window, layout.plot.width,
                                 layout.visible().size(), kMostShapes, 0.5);
  query.highlight = highlight;
  // What could not be read is tried again only once the viewport has moved.
  if (failed_ && serves(asked_, query)) return changed;
  std::set<RowKey> near;
  std::vector<RowKey> stale;
  for (const float margin : {0.0F, kPixelsAhead}) {
    for (const Row* row : layout.visible(margin)) {
      const auto held = picture.bands.find(row->key);
      if (near.insert(row->key).second &&
          (held == picture.bands.end() || !serves(held->second->query, query)))
        stale.push_back(row->key);
    }
    if (margin == 0) std::ranges::stable_sort(stale, {}, [this](const RowKey& key) { return turns_[key]; });
  }
  const auto isFar = [&](const auto& entry) { return !near.contains(entry.first); };
  std::erase_if(picture.bands, isFar);
  std::erase_if(turns_, isFar);
  if (stale.empty()) return changed;

  asked_ = query;
  // A new row of many ranks is first read coarsely, which needs few spans and mostly the stored zoom levels.
  std::vector<std::pair<RowKey, BandQuery>> reads;
  for (const RowKey& key : stale) {
    reads.emplace_back(key, query);
    if (!picture.bands.contains(key) && picture.tree->ranksOf(key).size() >= kManyRanks)
      reads.back().second.pixels = 1 + query.pixels / 4;
  }
  worker_.submit([this, tree = picture.tree, reads](const RunReader& run, const std::stop_token& stop) {
    const auto deadline = std::chrono::steady_clock::now() + kBatch;
    Bands bands;
    run.snapshot([&] {
      for (const auto& [key, wanted] : reads) {
        bands[key] = std::make_shared<Band>(readBand(run, *tree, key, wanted));
        if (stop.stop_requested() || std::chrono::steady_clock::now() > deadline) break;
      }
    });
    return [this, bands] { arrived_ = bands; };
  });
  return changed;
}

}  // namespace weft

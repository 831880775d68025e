#include "engine/plan/locality.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace weft {
namespace {

/// Pieces that move as one, and their bin.
struct Bundle {
  std::span<const int> pieces;
  Cost kind = 0;  ///< Bundles of one kind can change places without changing any load.
  int bin = 0;
};

class Matcher {
public:
  Matcher(std::span<const Pulls> pulls, const BinRanks& ranks, int bins)
      : pulls_(pulls),
        ranks_(ranks),
        bins_(bins),
        freeInBin_(bins),
        freeInNode_(nodeOf(bins - 1) - nodeOf(0) + 1) {}

  MovedBytes moved(int piece, int bin) const {
    MovedBytes bytes;
    for (const Pull& pull : pulls_[piece]) {
      if (pull.rank / ranks_.ranksPerNode != nodeOf(bin)) bytes.acrossNodes += pull.bytes;
      if (binOf(pull.rank) != bin) bytes.acrossRanks += pull.bytes;
    }
    return bytes;
  }

  /// Deals the bundles' bins out again, if that moves fewer bytes.
  void rematch(std::span<Bundle> bundles) {
    std::vector<int> places;
    for (const Bundle& bundle : bundles) {
      places.push_back(bundle.bin);
      ++freeInBin_[bundle.bin];
      ++freeInNode_[localNode(bundle.bin)];
    }
    const std::vector<int> nodes = pickNodes(bundles, places);
    const std::vector<int> bins = pickBins(bundles, places, nodes);
    if (total(bundles, bins) < total(bundles, places))
      for (std::size_t i = 0; i < bundles.size(); ++i) bundles[i].bin = bins[i];
  }

private:
  struct Wish {
    int bundle = 0, target = 0;
    std::int64_t bytes = 0;
  };

  int nodeOf(int bin) const { return (ranks_.first + bin * ranks_.width) / ranks_.ranksPerNode; }
  int localNode(int bin) const { return nodeOf(bin) - nodeOf(0); }
  int binOf(int rank) const { return rank < ranks_.first ? -1 : (rank - ranks_.first) / ranks_.width; }

  /// What each bundle would save at each target, the largest saving first.
  template <typename TargetOf>
  std::vector<Wish> wishes(std::span<const Bundle> bundles, int targets, TargetOf targetOf) const {
    std::vector<Wish> all;
    for (int bundle = 0; bundle < std::ssize(bundles); ++bundle) {
      const auto first = std::ssize(all);
      for (const int piece : bundles[bundle].pieces) {
        for (const Pull& pull : pulls_[piece]) {
          const int target = targetOf(pull.rank);
          if (target < 0 || target >= targets) continue;
          const auto known = std::ranges::find(all.begin() + first, all.end(), target, &Wish::target);
          if (known == all.end()) {
            all.push_back({bundle, target, pull.bytes});
          } else {
            known->bytes += pull.bytes;
          }
        }
      }
    }
    std::ranges::stable_sort(all, std::greater{}, &Wish::bytes);
    return all;
  }

  std::vector<int> pickNodes(std::span<const Bundle> bundles, const std::vector<int>& places) {
    std::vector<int> nodes(bundles.size(), -1);
    const auto grant = [&](int bundle, int node) {
      if (nodes[bundle] >= 0 || freeInNode_[node] == 0) return;
      nodes[bundle] = node;
      --freeInNode_[node];
    };
    const auto nodeOfRank = [&](int rank) { return rank / ranks_.ranksPerNode - nodeOf(0); };
    for (const Wish& wish : wishes(bundles, static_cast<int>(freeInNode_.size()), nodeOfRank))
      grant(wish.bundle, wish.target);
    std::size_t next = 0;
    for (int bundle = 0; bundle < std::ssize(bundles); ++bundle) {
      while (nodes[bundle] < 0) grant(bundle, localNode(places[next++]));
    }
    return nodes;
  }

  std::vector<int> pickBins(std::span<const Bundle> bundles, std::vector<int> places,
                            const std::vector<int>& nodes) {
    std::vector<int> bins(bundles.size(), -1);
    const auto grant = [&](int bundle, int bin) {
      if (bins[bundle] >= 0 || freeInBin_[bin] == 0 || localNode(bin) != nodes[bundle]) return;
      bins[bundle] = bin;
      --freeInBin_[bin];
    };
    for (const Wish& wish : wishes(bundles, bins_, [&](int rank) { return binOf(rank); }))
      grant(wish.bundle, wish.target);
    std::ranges::sort(places);
    for (int bundle = 0; bundle < std::ssize(bundles); ++bundle) {
      auto place =
          std::ranges::lower_bound(places, nodes[bundle], {}, [&](int bin) { return localNode(bin); });
      while (bins[bundle] < 0) grant(bundle, *place++);
    }
    return bins;
  }

  MovedBytes total(std::span<const Bundle> bundles, const std::vector<int>& bins) const {
    MovedBytes sum;
    for (std::size_t i = 0; i < bundles.size(); ++i) {
      for (const int piece : bundles[i].pieces) {
        const MovedBytes bytes = moved(piece, bins[i]);
        sum = {sum.acrossNodes + bytes.acrossNodes, sum.acrossRanks + bytes.acrossRanks};
      }
    }
    return sum;
  }

  std::span<const Pulls> pulls_;
  BinRanks ranks_;
  int bins_;
  std::vector<int> freeInBin_, freeInNode_;
};

void rematchEachKind(Matcher& matcher, std::vector<Bundle> bundles, Partition& partition) {
  std::ranges::stable_sort(bundles, {}, &Bundle::kind);
  for (auto first = bundles.begin(); first != bundles.end();) {
    const auto last = std::ranges::upper_bound(first, bundles.end(), first->kind, {}, &Bundle::kind);
    if (last - first > 1) matcher.rematch({first, last});
    first = last;
  }
  for (const Bundle& bundle : bundles)
    for (const int piece : bundle.pieces) partition[piece] = bundle.bin;
}

}  // namespace

MovedBytes movedBytes(std::span<const Pulls> pulls, const BinRanks& ranks, const Partition& partition) {
  const Matcher matcher(pulls, ranks, 1);
  MovedBytes sum;
  for (int piece = 0; piece < std::ssize(partition); ++piece) {
    const MovedBytes bytes = matcher.moved(piece, partition[piece]);
    sum.acrossNodes += bytes.acrossNodes;
    sum.acrossRanks += bytes.acrossRanks;
  }
  return sum;
}

void preferLocal(std::span<const Cost> costs, std::span<const Cost> base, std::span<const Pulls> pulls,
                 const BinRanks& ranks, Partition& partition) {
  Matcher matcher(pulls, ranks, static_cast<int>(base.size()));
  std::vector<int> pieces(costs.size());
  std::iota(pieces.begin(), pieces.end(), 0);

  std::vector<std::vector<int>> contents(base.size());
  for (const int piece : pieces) contents[partition[piece]].push_back(piece);
  std::vector<Bundle> bins, singles;
  bins.reserve(base.size());
  for (int bin = 0; bin < std::ssize(base); ++bin) bins.push_back({contents[bin], base[bin], bin});
  rematchEachKind(matcher, std::move(bins), partition);

  singles.reserve(pieces.size());
  for (const int& piece : pieces) singles.push_back({{&piece, 1}, costs[piece], partition[piece]});
  rematchEachKind(matcher, std::move(singles), partition);
}

}  // namespace weft

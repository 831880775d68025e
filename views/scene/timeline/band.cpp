#include "views/scene/timeline/band.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace weft {
namespace {

using Role = Layer::Role;

constexpr std::size_t kMostCriticalSteps = 200;

std::uint8_t levelOf(double fill) {
  // A full level means no work at all, so that one rank which keeps a thousand waiting still shows.
  return fill > 0.9995
             ? kFullLevel
             : static_cast<std::uint8_t>(std::clamp<long>(std::lround(fill * kFullLevel), 0, kFullLevel - 1));
}

/// Turns the slices of one row into layers.
class BandBuilder {
public:
  BandBuilder(const RankTree& tree, const RowKey& key, Band& band) : tree_(tree), key_(key), band_(band) {}

  void build(std::vector<TimelineRow> rows) {
    const bool onDevice = std::ranges::count(rows, TrackKind::Device, &TimelineRow::kind) > 0;
    const bool summary = key_.kind != RowKey::Kind::Lane, splits = summary && onDevice && tree_.traced();
    Layer work, idle{Role::Idle}, communication{Role::Communication};
    for (TimelineRow& row : rows) {
      if (row.kind == TrackKind::Idle) idle.slices = std::move(row.slices);
      if (row.kind == TrackKind::Idle || (onDevice && row.kind != TrackKind::Device)) continue;
      kind_ = row.kind;
      for (const TimelineSlice& slice : row.slices) {
        const auto look = splits ? static_cast<Work>(lookOf(slice.longest, Role::Work)) : Work::Other;
        if (look == Work::Annotation) continue;
        (look == Work::Communication && key_.isOneRank() ? communication : work).slices.push_back(slice);
      }
    }
    // Without idle intervals over it, work shows by its strength how dense it is.
    shadesWork_ = idle.slices.empty();
    for (Layer* layer : {&work, &idle, &communication}) {
      if (layer->slices.empty()) continue;
      if (rows.size() > 1) untangle(layer->slices);
      auto grainNs = std::bit_floor(static_cast<std::uint64_t>(std::max(band_.query.pixelNs(), 1.0)));
      do {
        layer->pieces = piecesOf(*layer, static_cast<std::int64_t>(grainNs));
        grainNs *= 2;
      } while (std::ssize(layer->pieces) > band_.query.mostPieces && grainNs < std::uint64_t{1} << 61);
      if (layer->role != Role::Idle) findOutliers(*layer);
      band_.layers.push_back(std::move(*layer));
    }
  }

private:
  /// Where streams overlap, the earlier span is the one that shows.
  static void untangle(std::vector<TimelineSlice>& slices) {
    std::ranges::stable_sort(slices, {}, &TimelineSlice::startNs);
    std::int64_t doneNs = std::numeric_limits<std::int64_t>::min();
    std::size_t kept = 0;
    for (TimelineSlice slice : slices) {
      if (slice.endNs <= doneNs) continue;
      slice.startNs = std::max(slice.startNs, doneNs);
      doneNs = slice.endNs;
      slices[kept++] = slice;
    }
    slices.resize(kept);
  }

  struct Style {
    Look look = kWaitLook;
    bool matches = true;
  };

  const Style& styleOf(const SpanMark& span, Role role) {
    const auto [known, isNew] = styles_.try_emplace({span.name, span.category});
    if (!isNew) return known->second;
    const std::string &name = band_.text(span.name), &category = band_.text(span.category);
    Style& style = known->second;
    style.matches = band_.query.highlight.pattern.matchesName(name);
    const bool engine = !tree_.traced() || (!tree_.outline().info.settings.empty() && !isWork(category));
    if (role == Role::Idle)
      style.look = static_cast<Look>(kFirstIdleLook + static_cast<int>(idleCauseNamed(name)));
    else if (!engine)
      style.look = static_cast<Look>(tracedWork(name, category, kind_, tree_.outline().rules));
    else if (isWork(category))
      style.look = static_cast<Look>(workNamed(name));
    else if (category == "post" && key_.kind == RowKey::Kind::Lane)
      style.look = static_cast<Look>(Work::Communication);
    else if (category != "wait" && key_.kind == RowKey::Kind::Lane)
      style.look = static_cast<Look>(Work::HostCall);
    return style;
  }
  Look lookOf(const SpanMark& span, Role role) { return styleOf(span, role).look; }

  bool isDimmed(const SpanMark& span, Role role) {
    const Highlight& highlight = band_.query.highlight;
    return !styleOf(span, role).matches || span.durNs < highlight.pattern.minDurNs ||
           (highlight.microbatch && span.microbatch != *highlight.microbatch);
  }

  /// One piece for the slices from `first` that start within a grain, in the look of the longest.
  Piece pieceFrom(const Layer& layer, std::size_t& next, std::int64_t grainNs) {
    const std::vector<TimelineSlice>& slices = layer.slices;
    const auto isNarrow = [&](std::size_t index) {
      return slices[index].endNs - slices[index].startNs < 2 * grainNs;
    };
    const auto weight = [&](std::size_t index) {
      const SpanMark& span = slices[index].longest;
      return std::tuple(!isDimmed(span, layer.role), !span.passive, span.durNs);
    };
    const std::size_t first = next;
    const std::int64_t grainStartNs = slices[first].startNs & -grainNs;
    std::size_t longest = first;
    double coveredNs = 0;
    do {
      coveredNs += slices[next].fill * static_cast<double>(slices[next].endNs - slices[next].startNs);
      if (next != first && weight(next) > weight(longest)) longest = next;
      ++next;
    } while (next < slices.size() && isNarrow(first) && isNarrow(next) &&
             slices[next].startNs < grainStartNs + grainNs);

    const SpanMark& span = slices[longest].longest;
    Piece piece{slices[first].startNs, slices[next - 1].endNs, static_cast<std::uint32_t>(longest),
                lookOf(span, layer.role)};
    piece.single = next - first == 1 && !slices[first].folded;
    piece.dimmed = isDimmed(span, layer.role);
    const auto lengthNs = static_cast<double>(piece.endNs - piece.startNs);
    if (layer.role == Role::Idle)
      piece.level = levelOf(coveredNs / std::max(lengthNs, band_.query.pixelNs()));
    else if (shadesWork_ && !piece.single && coveredNs < lengthNs / 2)
      piece.level = kFullLevel / 2;
    return piece;
  }

  std::vector<Piece> piecesOf(const Layer& layer, std::int64_t grainNs) {
    const bool group = key_.kind != RowKey::Kind::Lane && !key_.isOneRank();
    const auto alike = [&](const Piece& a, const Piece& b) {
      return a.look == b.look && a.level == b.level && a.dimmed == b.dimmed && b.startNs - a.endNs < grainNs;
    };
    const auto spanOf = [&](const Piece& piece) -> const SpanMark& {
      return layer.slices[piece.slice].longest;
    };
    std::vector<Piece> pieces;
    const auto extend = [&](const Piece& piece) {
      pieces.back().endNs = piece.endNs;
      if (spanOf(piece).durNs > spanOf(pieces.back()).durNs) pieces.back().slice = piece.slice;
    };
    for (std::size_t next = 0; next < layer.slices.size();) {
      const Piece piece = pieceFrom(layer, next, grainNs);
      if (piece.level == 0) continue;
      const bool sameAction = group && layer.role == Role::Work && !pieces.empty() &&
                              alike(pieces.back(), piece) &&
                              spanOf(piece).name == spanOf(pieces.back()).name &&
                              spanOf(piece).step == spanOf(pieces.back()).step &&
                              spanOf(piece).microbatch == spanOf(pieces.back()).microbatch;
      if (!sameAction) {
        pieces.push_back(piece);
        continue;
      }
      extend(piece);
      pieces.back().single = true;
    }
    for (Piece piece : std::exchange(pieces, {})) {
      piece.single = piece.single && piece.endNs - piece.startNs >= 4 * grainNs;
      if (!pieces.empty() && !piece.single && !pieces.back().single && alike(pieces.back(), piece))
        extend(piece);
      else
        pieces.push_back(piece);
    }
    return pieces;
  }

  /// Only spans too narrow to stand out by themselves, among enough others to judge by.
  void findOutliers(Layer& layer) const {
    constexpr std::size_t kFewestSpans = 24;
    constexpr double kTimesAsLong = 3, kUsualShare = 0.95, kWidestPixels = 24;
    std::vector<std::uint32_t> spans;
    std::vector<std::int64_t> lengthsNs;
    for (std::uint32_t index = 0; index < layer.slices.size(); ++index) {
      const SpanMark& span = layer.slices[index].longest;
      if (span.passive || (index > 0 && layer.slices[index - 1].longest == span)) continue;
      spans.push_back(index);
      lengthsNs.push_back(span.durNs);
    }
    if (spans.size() < kFewestSpans) return;
    const auto usual =
        lengthsNs.begin() + static_cast<std::ptrdiff_t>(kUsualShare * static_cast<double>(spans.size() - 1));
    std::ranges::nth_element(lengthsNs, usual);
    const double fromNs = kTimesAsLong * static_cast<double>(*usual);
    std::erase_if(spans, [&](std::uint32_t index) {
      return static_cast<double>(layer.slices[index].longest.durNs) <= fromNs;
    });
    // What is long again and again, such as each step's one large kernel, is not an outlier. Over a few steps
    // that cannot be told, and it takes short spans of the same name.
    constexpr std::ptrdiff_t kMostAlike = 3, kFewestSteps = 8;
    const RunOutline& outline = tree_.outline();
    const Range read{outline.onAxis(band_.query.startNs), outline.onAxis(band_.query.endNs)};
    const bool manySteps = std::ssize(outline.stepsTouching(read)) >= kFewestSteps;
    for (const std::uint32_t index : spans) {
      const SpanMark& span = layer.slices[index].longest;
      const auto isAlike = [&](std::uint32_t other) {
        const SpanMark& theirs = layer.slices[other].longest;
        return theirs.name == span.name && theirs.durNs > span.durNs / 2;
      };
      const auto isShort = [&](const TimelineSlice& other) {
        return other.longest.name == span.name && other.longest.durNs < span.durNs / 3;
      };
      if (static_cast<double>(span.durNs) < kWidestPixels * band_.query.pixelNs() &&
          std::ranges::count_if(spans, isAlike) <= kMostAlike &&
          (manySteps || std::ranges::count_if(layer.slices, isShort) > kMostAlike))
        layer.outliers.push_back(index);
    }
  }

  const RankTree& tree_;
  RowKey key_;
  Band& band_;
  TrackKind kind_ = TrackKind::Main;
  bool shadesWork_ = true;
  std::map<std::pair<NameId, NameId>, Style> styles_;
};

/// Pieces narrower than two pixels go to their neighbours.
void readCriticalPath(const RunReader& run, const RunOutline& outline, Band& band) {
  const std::span<const StepRow> steps =
      outline.stepsTouching({outline.onAxis(band.query.startNs), outline.onAxis(band.query.endNs)});
  if (steps.size() > kMostCriticalSteps) band.remark = "Zoom in to see the critical path";
  if (steps.empty() || !band.remark.empty()) return;
  const std::vector<CriticalRow> path = run.criticalPath({steps.front().step, steps.back().step});
  if (path.empty()) band.remark = "This run has no critical path";
  const double narrowestNs = 2 * band.query.pixelNs();
  std::int64_t longestNs = 0;
  for (const CriticalRow& row : path) {
    if (row.startNs >= band.query.endNs || row.startNs + row.durNs <= band.query.startNs) continue;
    CriticalRow* last = band.critical.empty() ? nullptr : &band.critical.back();
    const bool joins = last != nullptr && ((last->rank == row.rank && last->activity == row.activity) ||
                                           static_cast<double>(last->durNs) < narrowestNs);
    if (!joins) {
      band.critical.push_back(row);
      longestNs = row.durNs;
      continue;
    }
    const std::int64_t startNs = last->startNs;
    if (row.durNs > longestNs) *last = row;
    longestNs = std::max(longestNs, row.durNs);
    last->startNs = startNs;
    last->durNs = row.startNs + row.durNs - startNs;
    if (band.critical.size() < 2) continue;
    CriticalRow& before = band.critical[band.critical.size() - 2];
    if (before.rank != last->rank || before.activity != last->activity) continue;
    before.durNs = last->startNs + last->durNs - before.startNs;
    band.critical.pop_back();
  }
}

TimelineQuery spanQueryFor(const RankTree& tree, const RowKey& key, const BandQuery& wanted) {
  // Learning that there is nothing outside the run would take a search in each of a group's lanes.
  const RunInfo& info = tree.outline().info;
  const std::int64_t startNs = std::max(wanted.startNs, std::min(info.startNs, wanted.endNs - 1));
  const std::int64_t endNs = std::clamp(info.endNs + 1, startNs + 1, wanted.endNs);
  const auto pixels = static_cast<int>(std::ceil(static_cast<double>(endNs - startNs) / wanted.pixelNs()));
  TimelineQuery query{startNs, endNs, std::clamp(pixels, 1, wanted.pixels), key.first, 1};
  query.minDepth = query.maxDepth = key.depth;
  const std::span<const int> ranks = tree.ranksOf(key);
  if (key.kind == RowKey::Kind::Lane) {
    query.tracks = {static_cast<TrackId>(key.id)};
  } else if (key.isOneRank()) {
    query.tracks = tree.summaryTracksOf(key.first);
  } else {
    query.group.assign(ranks.begin(), ranks.end());
    query.main = std::ranges::any_of(ranks, [&](int rank) {
      const std::vector<const TrackRow*> tracks = tree.tracksOf(rank);
      return !tracks.empty() && tracks.front()->kind != TrackKind::Device;
    });
  }
  return query;
}

}  // namespace

Band readBand(const RunReader& run, const RankTree& tree, const RowKey& key, const BandQuery& query) {
  Band band{query};
  if (key.kind == RowKey::Kind::CriticalPath) {
    readCriticalPath(run, tree.outline(), band);
  } else if (key.kind == RowKey::Kind::Counter) {
    band.samples =
        SpanFinder(run).counterCells(key.first, static_cast<NameId>(key.id), query.startNs, query.endNs,
                                     std::min(query.pixels / 2, query.mostPieces / 2));
  } else if (!tree.ranksOf(key).empty()) {
    Timeline spans = run.timeline(spanQueryFor(tree, key, query));
    band.names = std::move(spans.names);
    BandBuilder(tree, key, band).build(std::move(spans.rows));
  }
  return band;
}

BandQuery bandQueryFor(const RunOutline& outline, Range window, float width, std::size_t rows, int mostShapes,
                       double margin) {
  const double screens = 1 + 2 * margin, extraNs = window.length() * margin;
  // A rank's row has up to three shapes at a place: work, and an idle interval on its own background.
  const double each = mostShapes / static_cast<double>(std::max<std::size_t>(rows, 1));
  const auto onClock = [&](double ns) {
    return outline.originNs + std::llround(std::clamp(ns, -4e18, 4e18));
  };
  const std::int64_t startNs = onClock(std::floor(window.low - extraNs));
  return {.startNs = startNs,
          .endNs = std::max<std::int64_t>(onClock(std::ceil(window.high + extraNs)), startNs + 1),
          .pixels = static_cast<int>(std::clamp(std::min<double>(width, 2 * each) * screens, 1.0, 65536.0)),
          .mostPieces = static_cast<int>(std::max(each / 2 * screens, 16.0)),
          .revision = outline.info.revision};
}

Ink inkOfLook(Look look) {
  if (look == kWaitLook) return Ink::Grid;
  return look < kFirstIdleLook ? inkOf(static_cast<Work>(look))
                               : inkOf(static_cast<IdleCause>(look - kFirstIdleLook));
}

}  // namespace weft

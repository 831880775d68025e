#include "views/report/timeline_layers.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace weft {
namespace {

constexpr int kMostGroups = 128, kFewestExactRanks = 8, kMostDeepLanes = 200;

/// Ends a scan early.
struct TooMany {};

class LayerReader {
public:
  LayerReader(const ReportSource& source, std::int64_t mostSpans)
      : source_(source), outline_(*source.outline), mostSpans_(mostSpans) {}

  TimelineLayers read() {
    std::optional<TimelineLayer> exact = largestExactLayer();
    const auto covers = [&](Range window) {
      return exact && exact->endPlace - exact->firstPlace == places() && exact->window.low <= window.low &&
             exact->window.high >= window.high;
    };
    // With many ranks, a summary is also what paints quickly.
    const bool crowded = places() > 2 * kMostGroups;
    if (crowded || !covers(source_.whole)) result_.layers.push_back(summaryOf(source_.whole));
    if ((crowded || !covers(source_.focus)) && source_.focus.length() < source_.whole.length() / 2)
      result_.layers.push_back(summaryOf(source_.focus));
    if (exact) addExact(std::move(*exact));
    return std::move(result_);
  }

private:
  int places() const { return static_cast<int>(source_.ranks.size()); }
  std::int64_t onClock(double at) const { return outline_.originNs + std::llround(at); }

  /// Whole aligned groups where the chosen ranks allow, and smaller ones at their edges.
  std::vector<TimelineQuery> blocks() const {
    const std::vector<int>& ranks = source_.ranks;
    const auto largest = static_cast<int>(std::bit_ceil((ranks.size() + kMostGroups - 1) / kMostGroups));
    std::vector<TimelineQuery> found;
    for (int place = 0; place < places();) {
      int size = largest;
      while (ranks[place] % size != 0 || place + size > places() ||
             ranks[place + size - 1] != ranks[place] + size - 1)
        size /= 2;
      if (!found.empty() && found.back().ranksPerRow == size &&
          found.back().firstRank + found.back().rankCount == ranks[place])
        found.back().rankCount += size;
      else
        found.push_back({.firstRank = ranks[place], .rankCount = size, .ranksPerRow = size});
      place += size;
    }
    return found;
  }

  TimelineLayer summaryOf(Range window) {
    const Selection chosen{.ranks = source_.options.ranks};
    std::int64_t tracks = 0, lanes = 0, groups = 0;
    for (const TrackRow& track : outline_.tracks) {
      if (!chosen.includesRank(track.rank)) continue;
      tracks += track.kind == TrackKind::Thread ? 0 : 1;
      lanes += std::min(track.depths, kTracedDepths);
    }
    const std::vector<TimelineQuery> queries = blocks();
    for (const TimelineQuery& query : queries) groups += query.rankCount / query.ranksPerRow;
    const bool deep = lanes <= kMostDeepLanes;
    const std::int64_t rows = deep ? lanes : groups < places() ? 2 * groups : tracks;

    TimelineLayer layer{window, 0, places()};
    std::int64_t left = mostSpans_;
    for (TimelineQuery query : queries) {
      query.startNs = onClock(window.low);
      query.endNs = onClock(window.high);
      query.pixels =
          static_cast<int>(std::clamp<std::int64_t>(mostSpans_ / std::max<std::int64_t>(rows, 1), 4, 8192));
      query.maxDepth = deep ? kTracedDepths - 1 : 0;
      query.threads = deep;
      Timeline part = source_.run.timeline(query);
      layer.cellNs = part.cellNs;
      result_.names.merge(part.names);
      for (TimelineRow& row : part.rows) {
        left -= std::ssize(row.slices);
        if (!row.slices.empty()) layer.rows.push_back(std::move(row));
      }
      if (left < -mostSpans_) break;
    }
    return layer;
  }

  /// Around the focus: whole steps if `length` holds any.
  Range windowOfLength(double length) const {
    const Range whole = source_.whole, focus = source_.focus;
    if (length >= whole.length()) return whole;
    const double low =
        std::clamp(focus.low - std::max(length - focus.length(), 0.0) / 2, whole.low, whole.high - length);
    Range window{low, low + length};
    std::span<const StepRow> steps = outline_.stepsTouching(window);
    if (!steps.empty() && outline_.onAxis(steps.front().startNs) < window.low) steps = steps.subspan(1);
    if (!steps.empty() && outline_.onAxis(steps.back().endNs) > window.high)
      steps = steps.first(steps.size() - 1);
    if (steps.empty()) return window;
    window = {outline_.onAxis(steps.front().startNs), outline_.onAxis(steps.back().endNs)};
    if (length >= focus.length())
      window = {std::min(window.low, focus.low), std::max(window.high, focus.high)};
    return window;
  }

  /// Gives up steps down to one, then ranks down to a few, and then time within the step.
  std::optional<TimelineLayer> largestExactLayer() const {
    const std::span<const StepRow> focused = outline_.stepsTouching(source_.focus);
    const double stepLength =
        std::min(source_.focus.length(),
                 focused.empty() ? source_.focus.length() : static_cast<double>(focused.front().durNs()));
    const double spansPerNs = static_cast<double>(outline_.info.spans) / outline_.domain().whole.length() *
                              places() / static_cast<double>(outline_.info.rankIds.size());
    double length =
        std::clamp(0.8 * static_cast<double>(mostSpans_) / spansPerNs, stepLength, source_.whole.length());
    while (length >= 1) {
      const bool oneStep = length <= stepLength;
      TimelineLayer layer = exactLayer(windowOfLength(length));
      const int count = layer.endPlace - layer.firstPlace;
      if (count == places() || (oneStep && count >= kFewestExactRanks)) return layer;
      length = oneStep ? length / 2 : std::max(length / 2, stepLength);
    }
    return {};
  }

  /// Of as many ranks as fit, outwards from the one that the worst finding blames.
  TimelineLayer exactLayer(Range window) const {
    const std::vector<Finding>& findings = source_.summary.findings;
    const int blamed =
        findings.empty() || findings.front().ranks.empty() ? 0 : findings.front().ranks.front();
    const int start =
        std::min<int>(std::ranges::lower_bound(source_.ranks, blamed) - source_.ranks.begin(), places() - 1);
    TimelineLayer layer{window, start, start};
    for (std::int64_t left = mostSpans_; layer.endPlace - layer.firstPlace < places();) {
      const bool down = layer.endPlace < places() &&
                        (layer.firstPlace == 0 || layer.endPlace - start <= start - layer.firstPlace);
      try {
        std::ranges::move(rowsOf(source_.ranks[down ? layer.endPlace : layer.firstPlace - 1], window, left),
                          std::back_inserter(layer.rows));
      } catch (const TooMany&) {
        break;
      }
      if (down)
        ++layer.endPlace;
      else
        --layer.firstPlace;
    }
    return layer;
  }

  /// An idle interval's `name` is its cause, until addExact gives it one.
  std::vector<TimelineRow> rowsOf(int rank, Range window, std::int64_t& left) const {
    std::vector<TimelineRow> rows;
    const auto add = [&](TrackKind kind, int depth, const SpanMark& span) {
      if (--left < 0) throw TooMany();
      if (rows.empty() || rows.back().track != span.track || rows.back().depth != depth)
        rows.push_back({.firstRank = rank, .kind = kind, .track = span.track, .depth = depth});
      rows.back().slices.push_back(
          {.startNs = span.startNs, .endNs = span.startNs + span.durNs, .longest = span});
    };
    const std::int64_t startNs = onClock(window.low), endNs = onClock(window.high);
    source_.run.scan({rank, startNs, endNs}, [&](const NewSpan& span, TrackKind kind) {
      add(kind, span.depth,
          {span.startNs, span.durNs, span.name, span.category, rank, span.track, span.step, span.microbatch,
           span.peer});
    });
    const std::span<const StepRow> steps = outline_.stepsTouching(window);
    if (steps.empty()) return rows;
    for (const IdleRow& idle : source_.run.idle({steps.front().step, steps.back().step}, rank))
      if (idle.startNs < endNs && idle.startNs + idle.durNs > startNs)
        add(TrackKind::Idle, 0,
            {idle.startNs,
             idle.durNs,
             static_cast<NameId>(idle.cause),
             {},
             rank,
             TrackId{-1},
             idle.step,
             -1,
             idle.peer});
    return rows;
  }

  void addExact(TimelineLayer layer) {
    const std::vector<std::string> names = source_.run.names();
    std::map<TrackId, std::string_view> tracks;
    for (const TrackRow& track : outline_.tracks) tracks[track.id] = track.name;
    for (int cause = 0; cause < kIdleCauseCount; ++cause)
      result_.names[static_cast<NameId>(names.size() + cause)] = toString(static_cast<IdleCause>(cause));
    for (TimelineRow& row : layer.rows) {
      row.trackName = tracks[row.track];
      for (TimelineSlice& slice : row.slices) {
        SpanMark& span = slice.longest;
        if (row.kind == TrackKind::Idle)
          span.name = static_cast<NameId>(names.size() + static_cast<std::size_t>(span.name));
        for (const NameId id : {span.name, span.category})
          if (const auto index = static_cast<std::size_t>(id); index < names.size())
            result_.names.try_emplace(id, names[index]);
      }
    }
    result_.layers.push_back(std::move(layer));
  }

  const ReportSource& source_;
  const RunOutline& outline_;
  std::int64_t mostSpans_;
  TimelineLayers result_;
};

}  // namespace

TimelineLayers timelineLayersOf(const ReportSource& source, std::int64_t mostSpans) {
  return LayerReader(source, mostSpans).read();
}

}  // namespace weft

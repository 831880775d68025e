#include "views/report/timeline_data.h"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "views/report/svg.h"
#include "views/report/timeline_layers.h"
#include "views/scene/activities.h"
#include "views/scene/figures.h"
#include "views/scene/text.h"

namespace weft {
namespace {

constexpr std::int64_t kMostSpans = 400'000;
constexpr std::size_t kLongestName = 400;

std::string jsonText(std::string_view text) {
  std::string json = "\"";
  for (const char c : printable(text.substr(0, kLongestName))) {
    if (c == '"' || c == '\\') json += '\\';
    json += c == '\n' || c == '\t' ? ' ' : c;
  }
  return json + (text.size() > kLongestName ? "…\"" : "\"");
}

template <class Items>
std::string jsonList(const Items& items) {
  return fmt::format("[{}]", fmt::join(items, ","));
}

std::string deflatedInBase64(const std::string& text) {
  uLongf size = compressBound(text.size());
  std::vector<Bytef> bytes(size + 2);
  if (compress2(bytes.data(), &size, reinterpret_cast<const Bytef*>(text.data()), text.size(), 4) != Z_OK)
    throw std::bad_alloc();
  constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string letters;
  for (std::size_t at = 0; at < size; at += 3) {
    const unsigned bits = bytes[at] << 16 | bytes[at + 1] << 8 | bytes[at + 2];
    for (std::size_t i = 0; i < 4; ++i) letters += at + i <= size ? kLetters[bits >> (18 - 6 * i) & 63] : '=';
  }
  return letters;
}

/// Times count from the origin of the axis. Lists of starts and of ranks hold each one's distance from the
/// last.
class Packer {
public:
  Packer(const ReportSource& source, const TimelineLayers& spans, std::int64_t most)
      : source_(source), outline_(*source.outline), spans_(spans), most_(most) {
    for (const TrackRow& track : outline_.tracks)
      if (track.kind == TrackKind::Device) onDevice_.insert(track.rank);
  }

  std::string json() {
    std::vector<std::string> layers, places;
    for (const TimelineLayer& layer : spans_.layers) layers.push_back(layerOf(layer));
    std::vector<int> gaps;
    for (int last = 0; const int rank : source_.ranks) {
      gaps.push_back(rank - std::exchange(last, rank));
      if (std::ssize(places) < most_ / 8) places.push_back(jsonText(source_.placeText(rank)));
    }
    const std::string losses = lossesOf();
    return fmt::format(
        R"({{"whole":[{},{}],"focus":[{},{}],"traced":{},"ranks":{},"places":{},"steps":{},"losses":{},"notes":{},)"
        R"("styles":{},"legend":{},"layers":{}}})",
        source_.whole.low, source_.whole.high, source_.focus.low, source_.focus.high, traced(),
        jsonList(gaps), jsonList(places), stepsOf(), losses, notesOf(), jsonList(styles_), legendOfAll(),
        jsonList(layers));
  }

private:
  bool traced() const { return outline_.tracedRows > 0; }
  int placeOf(int rank) const {
    return static_cast<int>(std::ranges::lower_bound(source_.ranks, rank) - source_.ranks.begin());
  }
  std::string textOf(NameId id) const { return spans_.names.contains(id) ? spans_.names.at(id) : ""; }

  /// Whether a row is also painted in the one band that each rank has while it is folded.
  bool inSummary(const TimelineRow& row) const {
    if (row.kind == TrackKind::Idle) return true;
    const auto device = onDevice_.lower_bound(row.firstRank);
    if (device != onDevice_.end() && *device < row.firstRank + row.rankCount)
      return row.kind == TrackKind::Device;
    return (row.kind == TrackKind::Main && (row.depth == 0 || !traced())) || (traced() && row.depth == 0);
  }

  std::size_t styleOf(const SpanMark& span, TrackKind kind) {
    const auto [known, isNew] = styleIndices_.try_emplace({span.name, span.category, kind}, styles_.size());
    if (!isNew) return known->second;
    std::string name = textOf(span.name);
    const std::string category = textOf(span.category);
    Ink ink = kind == TrackKind::Thread ? Ink::Grey : Ink::Grid;
    bool aside = true, numbered = false, behind = false;
    if (kind == TrackKind::Idle) {
      const IdleCause cause = *causes_.insert(idleCauseNamed(name)).first;
      name = describe(cause);
      ink = inkOf(cause);
      aside = false;
    } else if (isWork(category)) {
      const Work work = traced() ? tracedWork(name, category, kind, outline_.rules) : workNamed(name);
      work_.insert(work);
      ink = inkOf(work);
      aside = work == Work::Annotation && kind == TrackKind::Device;
      numbered = work <= Work::WeightGradient;
      behind = work == Work::Communication || work == Work::Copy;
    }
    styles_.push_back(
        fmt::format(R"({{"name":{},"encoder":{},"category":{},)"
                    R"("ink":"{}","label":"{}","aside":{},"numbered":{},"behind":{}}})",
                    jsonText(name), jsonText(encoderOf(name)), jsonText(category), inkVariable(ink),
                    inkVariable(ink == Ink::Grid ? Ink::Text : labelInkOn(ink)), aside, numbered, behind));
    return known->second;
  }

  std::string rowOf(const TimelineRow& row, bool exact) {
    const int place = placeOf(row.firstRank);
    std::string json =
        fmt::format(R"({{"place":{},"places":{},"kind":"{}","track":{},"depth":{},"name":{},"summary":{})",
                    place, placeOf(row.firstRank + row.rankCount) - place, toString(row.kind),
                    static_cast<int>(row.track), row.depth, jsonText(row.trackName), inSummary(row));
    const auto column = [&](const char* name,
                            const std::function<std::int64_t(const TimelineSlice&)>& valueOf) {
      std::vector<std::int64_t> values;
      for (const TimelineSlice& slice : row.slices) values.push_back(valueOf(slice));
      json += fmt::format(",\"{}\":{}", name, jsonList(values));
    };
    std::int64_t lastNs = outline_.originNs;
    column("start", [&](const auto& slice) { return slice.startNs - std::exchange(lastNs, slice.startNs); });
    column("dur", [](const auto& slice) { return slice.endNs - slice.startNs; });
    column("style", [&](const auto& slice) { return styleOf(slice.longest, row.kind); });
    column("step", [](const auto& slice) { return slice.longest.step; });
    column("microbatch", [](const auto& slice) { return slice.longest.microbatch; });
    column("peer", [](const auto& slice) { return slice.longest.peer; });
    if (!exact) {
      column("count",
             [](const auto& slice) { return slice.folded ? std::max<std::int64_t>(slice.count, 1) : 0; });
      column("fill", [](const auto& slice) { return std::lround(slice.fill * 10) * 10; });
      column("longest", [](const auto& slice) { return slice.longest.durNs; });
      column("rank", [](const auto& slice) { return slice.longest.rank; });
    }
    return json + "}";
  }

  std::string layerOf(const TimelineLayer& layer) {
    // Bubbles are painted over work.
    std::vector<std::string> rows;
    for (const bool idle : {false, true})
      for (const TimelineRow& row : layer.rows)
        if ((row.kind == TrackKind::Idle) == idle) rows.push_back(rowOf(row, layer.cellNs == 0));
    return fmt::format(R"({{"from":{},"to":{},"first":{},"end":{},"cell":{},"rows":{}}})", layer.window.low,
                       layer.window.high, layer.firstPlace, layer.endPlace, layer.cellNs, jsonList(rows));
  }

  /// In a long run, neighbouring steps share an entry, except near the focus.
  std::string stepsOf() const {
    const std::span<const StepRow> steps = outline_.stepsTouching(source_.whole);
    const std::int64_t count = std::ssize(steps), most = most_ / 20 + 1, stride = count / most + 1;
    const std::int64_t focus = outline_.stepsTouching(source_.focus).data() - steps.data();
    std::vector<std::string> entries;
    for (std::int64_t i = 0, end = 0; i < count; i = end) {
      end = std::min(i + (std::abs(i - focus) <= most / 2 + stride ? 1 : stride), count);
      entries.push_back(fmt::format(R"({{"first":{},"last":{},"from":{},"to":{}}})", steps[i].step,
                                    steps[end - 1].step, outline_.onAxis(steps[i].startNs),
                                    outline_.onAxis(steps[end - 1].endNs)));
    }
    return jsonList(entries);
  }

  std::string lossesOf() {
    std::vector<std::string> entries;
    for (const LossRow& loss : outline_.losses)
      if (std::ranges::binary_search(source_.ranks, loss.rank) && std::ssize(entries) < most_ / 20)
        entries.push_back(fmt::format("[{},{},{},{}]", placeOf(loss.rank), outline_.onAxis(loss.startNs),
                                      outline_.onAxis(loss.endNs), jsonText("Not recorded: " + loss.reason)));
    lostRecords_ = !entries.empty();
    return jsonList(entries);
  }

  std::string notesOf() const {
    std::vector<std::string> entries;
    for (const Note& note : source_.notes)
      entries.push_back(fmt::format("[{},{},{}]", outline_.onAxis(note.startNs), outline_.onAxis(note.endNs),
                                    jsonText(note.text)));
    return jsonList(entries);
  }

  std::string legendOfAll() const {
    std::vector<std::string> entries;
    const auto add = [&](const LegendEntry& entry) {
      entries.push_back(fmt::format("[{},\"{}\",{}]", jsonText(entry.name), inkVariable(entry.ink),
                                    entry.fill == Fill::Hatched));
    };
    for (const Work work : work_) add(legendOf(work));
    for (const IdleCause cause : causes_) add(legendOf(cause));
    if (lostRecords_) add({"not recorded, so unknown", Ink::Bad, Fill::Hatched});
    return jsonList(entries);
  }

  const ReportSource& source_;
  const RunOutline& outline_;
  const TimelineLayers& spans_;
  std::int64_t most_;
  std::set<int> onDevice_;
  std::map<std::tuple<NameId, NameId, TrackKind>, std::size_t> styleIndices_;
  std::vector<std::string> styles_;
  std::set<Work> work_;
  std::set<IdleCause> causes_;
  bool lostRecords_ = false;
};

std::string coverageOf(const ReportSource& source, const TimelineLayer& finest) {
  const std::vector<int> ranks(source.ranks.begin() + finest.firstPlace,
                               source.ranks.begin() + finest.endPlace);
  const bool allRanks = ranks == source.ranks, allTime = finest.window == source.whole;
  if (finest.cellNs > 0)
    return "The spans are too many for this file, which shows the longest in each place.";
  if (allRanks && allTime) return "";
  const RunOutline& outline = *source.outline;
  const std::optional<StepRange> steps = outline.stepsIn(finest.window);
  const bool wholeSteps = steps && outline.windowOf(*steps)->length() <= finest.window.length();
  const std::string when =
      wholeSteps ? stepsText(*steps)
                 : fmt::format("{} to {}", durationText(finest.window.low), durationText(finest.window.high));
  return fmt::format(
      "This file has every span of {}{}, and elsewhere the longest in each place. A report of other steps or "
      "ranks "
      "has theirs.",
      when, allRanks ? "" : " on " + ranksText(ranks));
}

}  // namespace

TimelineData timelineDataOf(const ReportSource& source, std::size_t mostBytes) {
  for (std::int64_t most = kMostSpans;;) {
    const TimelineLayers spans = timelineLayersOf(source, most);
    std::string packed = deflatedInBase64(Packer(source, spans, most).json());
    if (packed.size() <= mostBytes) return {std::move(packed), coverageOf(source, spans.layers.back())};
    if (most == 0) return {};
    most = std::min<std::int64_t>(most * 3 / 4, most * mostBytes / packed.size());
  }
}

}  // namespace weft

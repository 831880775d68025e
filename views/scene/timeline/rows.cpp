#include <fmt/core.h>

#include <bitset>
#include <cmath>

#include "views/scene/figures.h"
#include "views/scene/marks.h"
#include "views/scene/text.h"
#include "views/scene/timeline/picture.h"

namespace weft {
namespace {

using Role = Layer::Role;

constexpr float kPointerSlack = 2;

template <class Items>
auto touching(const Items& items, std::int64_t startNs, std::int64_t endNs) {
  const auto first =
      std::ranges::partition_point(items, [&](const auto& item) { return item.endNs < startNs; });
  return std::span(first, std::partition_point(first, items.end(),
                                               [&](const auto& item) { return item.startNs < endNs; }));
}

/// Communication runs along the foot of a rank's row, so that what overlaps it shows.
Box laneOf(Box band, Role role) {
  if (role != Role::Communication) return band;
  const float height = std::max(std::round(band.height / 3), 1.0F);
  return {band.x, band.bottom() - height, band.width, height};
}

/// Idle time hangs from the top of the row, as deep as its share of the time and of the ranks.
float idleHeight(float height, double share) {
  return share > 0.9995
             ? height
             : std::min(std::round(height * static_cast<float>(share)), height - (height >= 8 ? 2.0F : 1.0F));
}

std::string tooltipOf(const RankTree& tree, const RowKey& key, const Band& band, Role role,
                      const TimelineSlice& slice) {
  const SpanMark& span = slice.longest;
  const bool idle = role == Role::Idle;
  const std::string& name = band.text(span.name);
  std::string text = idle ? fmt::format("Idle: {}", describe(idleCauseNamed(name))) : shortName(name);
  text += fmt::format("\n{} on rank {}", durationText(static_cast<double>(span.durNs)), span.rank);
  if (const TrackRow* track = tree.track(span.rank, span.track); tree.traced() && !idle && track != nullptr)
    text += fmt::format("\n{}, in {}", shortName(band.text(span.category)), shortName(track->name));
  if (span.step >= 0) text += fmt::format("\nstep {}", span.step);
  if (span.step >= 0 && span.microbatch >= 0) text += fmt::format(", microbatch {}", span.microbatch);
  if (span.peer >= 0) text += fmt::format("\n{} rank {}", idle ? "waited for" : "with", span.peer);
  if (const std::size_t ranks = tree.ranksOf(key).size(); ranks > 1 && idle)
    text += fmt::format("\nThese {} ranks are {} idle here", ranks, percentText(slice.fill));
  else if (ranks > 1)
    text += fmt::format("\nThe longest here of {} ranks", ranks);
  else if (slice.folded && slice.count > 1)
    text += fmt::format("\nThe longest of {} here; zoom in for all", slice.count);
  return text;
}

HitArea hitOf(const RankTree& tree, const RowKey& key, const Band& band, Role role,
              const TimelineSlice& slice, const Box& box) {
  const auto pick = [&span = slice.longest, depth = key.depth] {
    return Pick{{.ranks = {span.rank},
                 .time = TimeRange{span.startNs, span.startNs + std::max<std::int64_t>(span.durNs, 1)}},
                "timeline",
                SpanPlace{span.startNs, span.rank, span.track, depth}};
  };
  return {box, [&tree, key, &band, role, &slice] { return tooltipOf(tree, key, band, role, slice); }, pick};
}

HitArea hitOfLoss(const LossRow& loss, const Box& box) {
  return {box, [&loss] {
            return (loss.records == 0 ? "Not recorded\n" : "Records lost\n") + shortName(loss.reason);
          }};
}

/// "gemm<float>" for "void at::native::gemm<float>", since the start of such names is all alike.
std::string_view telling(std::string_view name) {
  constexpr std::string_view kVoid = "void ", kUnnamed = "(anonymous namespace)::";
  if (!name.starts_with(kVoid)) return name;
  name.remove_prefix(kVoid.size());
  for (;;) {
    const std::size_t end = name.find_first_of(":<(");
    if (name.starts_with(kUnnamed))
      name.remove_prefix(kUnnamed.size());
    else if (end != std::string_view::npos && name.substr(end).starts_with("::"))
      name.remove_prefix(end + 2);
    else
      return name;
  }
}

/// The longest wording of a span that fits its shape.
std::string captionOf(const std::string& name, Look look, int microbatch, float width) {
  constexpr float kNarrowestName = 28;
  std::string number = microbatch >= 0 ? std::to_string(microbatch) : "";
  const auto work = static_cast<Work>(look);
  const bool numbered = !number.empty() && work <= Work::EncodeBackward;
  if (!numbered) return width >= kNarrowestName ? elided(telling(name), width - 4) : "";
  const std::string_view encoder = encoderOf(name);
  if (width >= (encoder.empty() ? 120 : kNarrowestName)) {
    std::string both = fmt::format("{} {}", encoder.empty() ? name : encoder, number);
    if (textWidth(both) + 4 <= width) return elided(both, width);
  }
  return textWidth(number) <= width ? number : "";
}

std::string valueText(const std::string& counter, double value) {
  if (counter.ends_with("bytes")) return bytesText(value);
  return std::abs(value) >= 1000 ? countText(value) : fmt::format("{:.4g}", value);
}

std::span<const CounterCell> samplesIn(const Band& band, std::int64_t startNs, std::int64_t endNs) {
  auto first = std::ranges::upper_bound(band.samples, startNs, {}, &CounterCell::timeNs);
  if (first != band.samples.begin()) --first;
  return {first, std::max(first, std::ranges::lower_bound(band.samples, endNs, {}, &CounterCell::timeNs))};
}

class RowPainter {
public:
  RowPainter(Scene& scene, const TimelineFrame& frame) : scene_(scene), frame_(frame) {}

  void draw() {
    const std::vector<const Row*> rows = frame_.layout.visible();
    std::size_t shapes = scene_.shapes.size();
    for (const Row* row : rows)
      if (const Band* band = frame_.bandOf(*row))
        for (const Layer& layer : band->layers)
          shapes += touching(layer.pieces, frame_.startNs, frame_.endNs).size() *
                    (layer.role == Role::Idle ? 2 : 1);
    scene_.shapes.reserve(shapes + 1024);
    for (const Row* row : rows) drawRow(*row);
    drawLosses();
  }

  std::vector<LegendEntry> legend() const {
    std::vector<LegendEntry> entries;
    for (Look look = 0; look < kWaitLook; ++look) {
      if (!looks_[look]) continue;
      entries.push_back(look < kFirstIdleLook ? legendOf(static_cast<Work>(look))
                                              : legendOf(static_cast<IdleCause>(look - kFirstIdleLook)));
    }
    if (outliers_) entries.push_back({"unusually long", Ink::Critical});
    if (lostRecords_) entries.push_back({"not recorded, so unknown", Ink::Bad, Fill::Hatched});
    return entries;
  }

private:
  void drawRow(const Row& row) {
    area_ = frame_.layout.areaOf(row);
    const Box whole = frame_.layout.bandOf(row), seen = whole.clippedTo(area_);
    const Band* band = frame_.bandOf(row);
    if (seen.empty()) return;
    // What has yet to be read must not look like a rank that did nothing.
    const auto addPending = [&](std::int64_t fromNs, std::int64_t toNs) {
      if (fromNs < toNs) scene_.shapes.push_back({frame_.boxOf(fromNs, toNs, seen), Ink::Panel});
    };
    if (band == nullptr) {
      addPending(frame_.startNs, frame_.endNs);
      return;
    }
    addPending(frame_.startNs, std::min(band->query.startNs, frame_.endNs));
    addPending(std::max(band->query.endNs, frame_.startNs), frame_.endNs);
    if (row.key.kind == RowKey::Kind::Counter) drawCounter(row, *band, whole);
    const std::size_t firstLabel = scene_.labels.size();
    for (const Layer& layer : band->layers) {
      if (layer.role == Role::Idle)
        drawIdle(row, *band, layer, whole, firstLabel);
      else
        drawWork(row, *band, layer, laneOf(whole, layer.role).clippedTo(area_));
    }
    for (const Layer& layer : band->layers) drawOutliers(row, *band, layer, seen);
  }

  void addShape(const Shape& shape) {
    Shape* last = scene_.shapes.empty() ? nullptr : &scene_.shapes.back();
    if (last != nullptr && shape.box.x <= last->box.right() && last->ink == shape.ink &&
        last->fill == shape.fill && last->opacity == shape.opacity && last->box.y == shape.box.y &&
        last->box.height == shape.box.height && shape.box.x >= last->box.x)
      last->box.width = std::max(last->box.right(), shape.box.right()) - last->box.x;
    else
      scene_.shapes.push_back(shape);
  }

  void addHit(const Row& row, const Band& band, const Layer& layer, const Piece& piece, const Box& box) {
    if (!frame_.picture.interactive)
      scene_.hits.push_back(hitOf(frame_.tree, row.key, band, layer.role, layer.slices[piece.slice], box));
  }

  void drawWork(const Row& row, const Band& band, const Layer& layer, const Box& lane) {
    if (lane.empty()) return;
    const bool named = row.key.kind == RowKey::Kind::Lane || frame_.tree.traced();
    float paintedTo = 0;
    for (const Piece& piece : touching(layer.pieces, frame_.startNs, frame_.endNs)) {
      Shape shape{frame_.boxOf(piece.startNs, piece.endNs, lane), inkOfLook(piece.look)};
      if (shape.box.right() <= paintedTo) continue;
      paintedTo = shape.box.right();
      looks_.set(piece.look);
      addHit(row, band, layer, piece, shape.box);
      if (piece.level < kFullLevel) shape.opacity = 0.6F;
      if (piece.single && shape.box.width >= 4 && lane.height >= 4) {
        const SpanMark& span = layer.slices[piece.slice].longest;
        shape.box.width -= 1;
        // Neighbours of one kind are told apart by their shade.
        if (piece.look >= static_cast<Look>(Work::Compute) && piece.look != kWaitLook)
          shape.opacity = 1 - 0.11F * static_cast<float>(static_cast<std::uint32_t>(span.name) % 3);
        if (shape.box.width >= 7 && lane.height > kFontPixels && (named || piece.look != kWaitLook))
          addCaption(shape, piece,
                     captionOf(band.text(span.name), piece.look, span.microbatch, shape.box.width));
      }
      if (piece.dimmed) shape.opacity = kDimmed * 0.7F;
      addShape(shape);
    }
  }

  void addCaption(const Shape& shape, const Piece& piece, std::string text) {
    if (text.empty()) return;
    const Ink ink = piece.dimmed || piece.look == kWaitLook ? Ink::Muted : labelInkOn(shape.ink);
    scene_.labels.push_back({shape.box.center(), std::move(text), ink, Align::Center});
  }

  void drawIdle(const Row& row, const Band& band, const Layer& layer, const Box& lane,
                std::size_t firstLabel) {
    tints_.clear();
    const std::size_t lastLabel = scene_.labels.size();
    std::size_t label = firstLabel;
    float paintedTo = 0;
    for (const Piece& piece : touching(layer.pieces, frame_.startNs, frame_.endNs)) {
      Box box = frame_.boxOf(piece.startNs, piece.endNs, lane);
      box.height = idleHeight(lane.height, static_cast<double>(piece.level) / kFullLevel);
      box = box.clippedTo(area_);
      if (box.empty() || box.right() <= paintedTo) continue;
      paintedTo = box.right();
      looks_.set(piece.look);
      addHit(row, band, layer, piece, box);
      addShape({box, Ink::Background});
      const bool striped = piece.level == kFullLevel && box.width >= 6 && box.height >= 6;
      const float strength = piece.dimmed ? kDimmed : 1;
      tints_.push_back({box, inkOfLook(piece.look), striped ? Fill::Hatched : Fill::Solid,
                        (striped ? 1 : 0.3F) * strength});
      // A wait inside an action can lie where its label would.
      const auto edge = [this](std::size_t at, float side) {
        return scene_.labels[at].at.x + side * textWidth(scene_.labels[at].text) / 2;
      };
      if (box.width < 3) continue;
      while (label < lastLabel && edge(label, 1) <= box.x + 1) ++label;
      for (; label < lastLabel && edge(label, -1) < box.right() - 1; ++label) {
        if (!box.contains({box.center().x, scene_.labels[label].at.y - 3})) break;
        scene_.labels[label].text.clear();
      }
    }
    for (const Shape& tint : tints_) addShape(tint);
    const auto isHidden = [](const Label& one) { return one.text.empty(); };
    scene_.labels.erase(std::remove_if(scene_.labels.begin() + static_cast<std::ptrdiff_t>(firstLabel),
                                       scene_.labels.end(), isHidden),
                        scene_.labels.end());
  }

  void drawOutliers(const Row& row, const Band& band, const Layer& layer, const Box& lane) {
    for (const std::uint32_t index : layer.outliers) {
      const TimelineSlice& slice = layer.slices[index];
      const SpanMark& span = slice.longest;
      if (!frame_.touches(span.startNs, span.startNs + span.durNs)) continue;
      const Point at{frame_.boxOf(span.startNs, span.startNs + span.durNs, lane).center().x, lane.y + 3};
      outliers_ = true;
      addMarker(scene_, at, Marker::TriangleDown, Ink::Background, 8);
      addMarker(scene_, at, Marker::TriangleDown, Ink::Critical, 5.5F);
      HitArea hit = hitOf(frame_.tree, row.key, band, layer.role, slice, {at.x - 6, at.y - 4, 12, 11});
      hit.tooltip = [about = std::move(hit.tooltip)] { return "Unusually long: " + about(); };
      scene_.hits.push_back(std::move(hit));
    }
  }

  void drawCounter(const Row& row, const Band& band, const Box& lane) {
    const std::span<const CounterCell> samples = samplesIn(band, frame_.startNs, frame_.endNs);
    if (samples.empty()) return;
    Range values{0, 0};
    for (const CounterCell& cell : band.samples)
      values = {std::min(values.low, cell.low), std::max(values.high, cell.high)};
    const Scale scale =
        upwards(lane, values.length() > 0 && std::isfinite(values.length()) ? values : Range{0, 1});
    const auto yOf = [&](double value) {
      return std::round(std::clamp(scale(value), lane.y, lane.bottom() - 1));
    };
    const auto add = [&](const Box& box, float opacity) {
      if (const Box seen = box.clippedTo(area_); !seen.empty())
        scene_.shapes.push_back({seen, Ink::Accent, Fill::Solid, opacity});
    };
    for (std::size_t index = 0; index < samples.size(); ++index) {
      const CounterCell& cell = samples[index];
      const Box box = frame_.boxOf(
          cell.timeNs, index + 1 < samples.size() ? samples[index + 1].timeNs : frame_.endNs, lane);
      const float y = yOf(cell.last);
      add({box.x, y, box.width, lane.bottom() - y}, 0.22F);
      add({box.x, y, box.width, 1}, 1);
      if (cell.low < cell.high) add({box.x, yOf(cell.high), 1, yOf(cell.low) - yOf(cell.high) + 1}, 1);
    }
    if (const Point at{lane.x + 4, lane.center().y}; lane.y >= area_.y && lane.bottom() <= area_.bottom())
      scene_.labels.push_back(
          {at, "up to " + valueText(frame_.tree.nameOf(row.key), values.high), Ink::Muted});
  }

  /// Spans that did survive show through.
  void drawLosses() {
    for (const LossRow& loss : frame_.tree.outline().losses) {
      const Row* row = frame_.touches(loss.startNs, loss.endNs) ? frame_.layout.rowOf(loss.rank) : nullptr;
      if (row == nullptr) continue;
      const Box box = frame_.boxOf(loss.startNs, loss.endNs, {0, row->y, 0, row->height})
                          .clippedTo(frame_.layout.areaOf(*row));
      if (box.empty()) continue;
      lostRecords_ = true;
      scene_.shapes.push_back({box, Ink::Bad, Fill::Hatched});
      if (!frame_.picture.interactive) scene_.hits.push_back(hitOfLoss(loss, box));
    }
  }

  Scene& scene_;
  const TimelineFrame& frame_;
  Box area_;
  std::vector<Shape> tints_;
  std::bitset<kWaitLook + 1> looks_;
  bool lostRecords_ = false, outliers_ = false;
};

std::optional<HitArea> hitInLayer(const TimelineFrame& frame, const Row& row, const Band& band,
                                  const Layer& layer, Point point) {
  const Box lane = laneOf(frame.layout.bandOf(row), layer.role);
  if (layer.role == Role::Communication && point.y < lane.y) return std::nullopt;
  const float slack = layer.role == Role::Idle ? 0 : kPointerSlack;
  std::optional<HitArea> best;
  float bestDistance = slack + 1;
  for (const TimelineSlice& slice :
       touching(layer.slices, frame.timeAt(point.x - slack - 1), frame.timeAt(point.x + slack + 1) + 1)) {
    Box box = frame.boxOf(slice.startNs, slice.endNs, lane);
    if (layer.role == Role::Idle) {
      const double pixels = static_cast<double>(slice.endNs - slice.startNs) * frame.pixelsPerNs;
      box.height = idleHeight(lane.height, slice.fill * std::min(pixels, 1.0));
      if (box.height < lane.height && point.y >= box.bottom()) continue;
    }
    const float distance = std::max({box.x - point.x, point.x - box.right() + 1, 0.0F});
    if (distance >= bestDistance || box.empty()) continue;
    bestDistance = distance;
    best = hitOf(frame.tree, row.key, band, layer.role, slice, box.clippedTo(frame.layout.areaOf(row)));
  }
  return best;
}

}  // namespace

std::vector<LegendEntry> addRows(Scene& scene, const TimelineFrame& frame) {
  RowPainter painter(scene, frame);
  painter.draw();
  return painter.legend();
}

std::optional<HitArea> hitInRows(const TimelineFrame& frame, Point point) {
  const Row* row = frame.layout.plot.contains(point) ? frame.layout.rowAt(point.y) : nullptr;
  const Band* band = row != nullptr ? frame.bandOf(*row) : nullptr;
  if (band == nullptr) return std::nullopt;
  const std::int64_t timeNs = frame.timeAt(point.x);
  const Box lane = frame.layout.bandOf(*row).clippedTo(frame.layout.areaOf(*row));
  std::optional<HitArea> hit;
  bool working = false;
  for (auto layer = band->layers.rbegin(); layer != band->layers.rend() && !hit; ++layer) {
    hit = hitInLayer(frame, *row, *band, *layer, point);
    working = hit && layer->role != Role::Idle;
  }
  for (const LossRow& loss : frame.tree.outline().losses)
    if (!working && timeNs >= loss.startNs && timeNs < loss.endNs && frame.layout.rowOf(loss.rank) == row)
      return hitOfLoss(loss, frame.boxOf(loss.startNs, loss.endNs, lane));
  if (const std::span<const CounterCell> samples = samplesIn(*band, timeNs, timeNs + 1); !samples.empty()) {
    const auto tooltip = [cell = samples.back(), name = frame.tree.nameOf(row->key), rank = row->key.first] {
      const std::string range =
          cell.low < cell.high ? ", from " + valueText(name, cell.low) + " to " + valueText(name, cell.high)
                               : "";
      return fmt::format("{}\n{} on rank {}{}", shortName(name), valueText(name, cell.last), rank, range);
    };
    return HitArea{{point.x, lane.y, 1, lane.height}, tooltip};
  }
  return hit;
}

}  // namespace weft

#include "views/scene/traffic_chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "views/scene/chart_parts.h"
#include "views/scene/figures.h"
#include "views/scene/marks.h"
#include "views/scene/text.h"

namespace weft {
namespace {

constexpr float kLargestCell = 180;
constexpr int kFewestDetailRanks = 8;

int ranksPerBlock(std::size_t ranks) {
  return static_cast<int>(std::bit_ceil((ranks + kMostCellsAcross - 1) / kMostCellsAcross));
}

template <typename Visit>
void forEachLink(const PlacedTraffic& placed, const TrafficChoice& choice, const Visit& visit) {
  for (const TrafficMatrix& matrix : placed.traffic.kinds) {
    if (!choice.kind.empty() && matrix.kind != choice.kind) continue;
    for (const TrafficCell& cell : matrix.cells)
      if (choice.scope == LinkScope::All || cell.acrossNodes == (choice.scope == LinkScope::AcrossNodes))
        visit(cell);
  }
}

/// NaN where there is no figure.
double valueOf(const LinkUse& use, TrafficMeasure measure) {
  if (measure == TrafficMeasure::Bandwidth) return use.bytesPerS().value_or(NAN);
  return measure == TrafficMeasure::Bytes ? use.bytes : use.exposedNs;
}

std::string valueText(double value, TrafficMeasure measure) {
  if (std::isnan(value)) return kNoFigure;
  if (measure == TrafficMeasure::Exposed) return durationText(value);
  return bytesText(value) + (measure == TrafficMeasure::Bandwidth ? "/s" : "");
}

std::string nameOf(const TrafficChoice& choice) {
  std::string kind = choice.kind.empty() ? "all kinds" : shortName(choice.kind);
  if (choice.scope == LinkScope::All) return kind;
  return kind + (choice.scope == LinkScope::InsideNodes ? ", inside nodes" : ", across nodes");
}

class TrafficChart final : public Chart {
public:
  /// It shows the traffic among `ranks`.
  TrafficChart(PlacedTrafficPtr placed, const TrafficChoice& choice, std::vector<int> ranks,
               std::string heading)
      : placed_(std::move(placed)),
        measure_(choice.measure),
        ranks_(std::move(ranks)),
        perBlock_(ranksPerBlock(ranks_.size())),
        across_((static_cast<int>(ranks_.size()) + perBlock_ - 1) / perBlock_),
        heading_(std::move(heading)) {
    forEachLink(*placed_, choice, [this](const TrafficCell& link) {
      const int from = blockOf(link.srcRank), to = blockOf(link.dstRank);
      if (from < 0 || to < 0) return;
      Cell& cell = cells_[{from, to}];
      cell.use += link.use;
      cell.acrossBytes += link.acrossNodes ? link.use.bytes : 0;
      bytes_ += link.use.bytes;
    });
    for (const auto& [blocks, cell] : cells_) largest_ = std::fmax(largest_, valueOf(cell.use, measure_));
  }

  bool hasLinks() const { return !cells_.empty(); }
  /// A rank of the largest cell's row, and one of its column.
  std::pair<int, int> largestCell() const {
    const auto found = std::ranges::max_element(
        cells_, {}, [this](const auto& cell) { return std::fmax(valueOf(cell.second.use, measure_), 0.0); });
    return {ranksOf(found->first.first).front(), ranksOf(found->first.second).front()};
  }

  float naturalHeight(float width) const override {
    return std::min({width - 70, 448.0F, 90 * static_cast<float>(across_)}) + 72;
  }

  Scene draw(const Viewport& viewport) const override {
    constexpr float kGutter = 66, kKeyHeight = 26;
    Scene scene{.size = viewport.size};
    const float top = addCaption(scene, 0, heading_,
                                 bytesText(bytes_) + " a step, " + sampledText(placed_->traffic.steps)) +
                      20;
    const float wide = std::max(scene.size.width - kGutter - kMargin, 8.0F);
    const float side = std::min(wide, std::max(scene.size.height - top - kKeyHeight, 8.0F));
    const auto cells = static_cast<float>(across_);
    const auto even = [cells](float length) {
      return length < 3 * cells ? length : std::floor(length / cells) * cells;
    };
    const float height = even(std::min(side, kLargestCell * cells));
    // Cells may be wider than they are tall, which leaves room for their figures.
    scene.plot = {kGutter, top, even(std::min({wide, 1.6F * height, kLargestCell * cells})), height};
    scene.shapes.push_back({scene.plot, Ink::Panel});
    addCells(scene);
    addNodes(scene);
    addSelection(scene, viewport.selection);
    addRankLabels(scene);
    if (scene.size.width >= 300)
      addHeatKey(scene, {kGutter, scene.plot.bottom() + 6}, "0", valueText(largest_, measure_));
    scene.brushesRows = true;
    scene.brush = [this, plot = scene.plot](const Box& dragged) { return selectionIn(plot, dragged); };
    return scene;
  }

private:
  struct Cell {
    LinkUse use;
    double acrossBytes = 0;
  };

  int blockOf(int rank) const {
    const auto found = std::ranges::lower_bound(ranks_, rank);
    return found != ranks_.end() && *found == rank ? static_cast<int>(found - ranks_.begin()) / perBlock_
                                                   : -1;
  }

  std::vector<int> ranksOf(int block) const {
    return {ranks_.begin() + block * perBlock_,
            ranks_.begin() + std::min<std::ptrdiff_t>((block + 1) * perBlock_, std::ssize(ranks_))};
  }

  /// From the cell at `from` and `to`, `count` cells each way.
  Box boxOf(const Box& plot, int from, int to, int count = 1) const {
    const auto edge = [this](float start, float length, int index) {
      return std::round(start + length * static_cast<float>(index) / static_cast<float>(across_));
    };
    const float x = edge(plot.x, plot.width, to), y = edge(plot.y, plot.height, from);
    return {x, y, edge(plot.x, plot.width, to + count) - x, edge(plot.y, plot.height, from + count) - y};
  }

  std::string tooltip(std::pair<int, int> blocks, const Cell& cell) const {
    std::string text = fmt::format("{} → {}\n{} a step, {} of those shown\nbandwidth {}\n{} exposed",
                                   ranksText(ranksOf(blocks.first)), ranksText(ranksOf(blocks.second)),
                                   bytesText(cell.use.bytes), percentText(cell.use.bytes / bytes_),
                                   bandwidthText(cell.use), durationText(cell.use.exposedNs));
    if (placed_->places.nodeCount < 2) return text;
    if (cell.acrossBytes == 0) return text + "\ninside nodes";
    const double share = cell.acrossBytes / cell.use.bytes;
    return text + (share < 1 ? "\n" + percentText(share) + " across nodes" : "\nacross nodes");
  }

  void addCells(Scene& scene) const {
    const float gap = scene.plot.height >= 9 * static_cast<float>(across_) ? 1 : 0;
    for (const auto& entry : cells_) {
      const Box box = boxOf(scene.plot, entry.first.first, entry.first.second);
      if (box.empty()) continue;
      const double value = valueOf(entry.second.use, measure_);
      // The faintest heats are too like the empty matrix.
      const double heat = std::lerp(2.0 / kHeatLevels, 1.0, largest_ > 0 ? value / largest_ : 0);
      scene.shapes.push_back(
          {{box.x, box.y, box.width - gap, box.height - gap}, std::isnan(value) ? Ink::Grey : heatInk(heat)});
      if (box.height > kFontPixels && box.width > 40)
        addLabelOn(scene, scene.shapes.back(), valueText(value, measure_));
      scene.hits.push_back({box, [this, &entry] { return tooltip(entry.first, entry.second); },
                            [this, &entry] {
                              const Selection from{.ranks = ranksOf(entry.first.first)};
                              return Pick{entry.first.first == entry.first.second
                                              ? from
                                              : from.extendedBy({.ranks = ranksOf(entry.first.second)}),
                                          "timeline"};
                            }});
    }
  }

  /// Frames each node's own traffic, on the diagonal.
  void addNodes(Scene& scene) const {
    const std::vector<int>& nodes = placed_->places.nodes;
    if (placed_->places.nodeCount < 2) return;
    const auto nodeOf = [&](int block) {
      const int rank = ranks_[static_cast<std::size_t>(block) * perBlock_];
      return rank < std::ssize(nodes) ? nodes[rank] : -1;
    };
    for (int first = 0, end = 1; first < across_; first = end++) {
      while (end < across_ && nodeOf(end) == nodeOf(first)) ++end;
      const Box box = boxOf(scene.plot, first, first, end - first);
      if (box.height >= 10 && nodeOf(first) >= 0) scene.shapes.push_back({box, Ink::Muted, Fill::Outline});
    }
  }

  /// Marks the rows and columns of the selected ranks, at the matrix's edges and with a tint.
  void addSelection(Scene& scene, const Selection& selection) const {
    const auto included = [&selection](int rank) { return selection.includesRank(rank); };
    if (std::ranges::all_of(ranks_, included)) return;
    const Box& plot = scene.plot;
    for (int block = 0; block < across_; ++block) {
      if (std::ranges::none_of(ranksOf(block), included)) continue;
      const Box box = boxOf(plot, block, block);
      scene.shapes.push_back({{plot.x, box.y, plot.width, box.height}, Ink::Accent, Fill::Solid, 0.08F});
      scene.shapes.push_back({{box.x, plot.y, box.width, plot.height}, Ink::Accent, Fill::Solid, 0.08F});
      scene.shapes.push_back({{plot.x - 4, box.y, 3, box.height}, Ink::Accent});
      scene.shapes.push_back({{box.x, plot.y - 4, box.width, 3}, Ink::Accent});
    }
  }

  void addRankLabels(Scene& scene) const {
    const auto every = [this](float needed, float length) {
      return static_cast<int>(
          std::bit_ceil(static_cast<unsigned>(std::ceil(needed * static_cast<float>(across_) / length))));
    };
    const int rows = every(17, scene.plot.height);
    const int columns = every(textWidth(fmt::format("to {}", ranks_.back())) + 8, scene.plot.width);
    for (int block = 0; block < across_; ++block) {
      const int rank = ranks_[static_cast<std::size_t>(block) * perBlock_];
      const Point middle = boxOf(scene.plot, block, block).center();
      if (block % rows == 0)
        scene.labels.push_back(
            {{scene.plot.x - 7, middle.y}, fmt::format("from {}", rank), Ink::Muted, Align::Right});
      if (block % columns == 0)
        scene.labels.push_back(
            {{middle.x, scene.plot.y - 12}, fmt::format("to {}", rank), Ink::Muted, Align::Center});
    }
  }

  Selection selectionIn(const Box& plot, const Box& dragged) const {
    Selection chosen;
    for (int block = 0; block < across_; ++block) {
      const Box box = boxOf(plot, block, block);
      if ((box.right() > dragged.x && box.x < dragged.right()) ||
          (box.bottom() > dragged.y && box.y < dragged.bottom()))
        std::ranges::copy(ranksOf(block), std::back_inserter(chosen.ranks));
    }
    return chosen;
  }

  PlacedTrafficPtr placed_;
  TrafficMeasure measure_;
  std::vector<int> ranks_;
  int perBlock_, across_;
  std::string heading_;
  std::map<std::pair<int, int>, Cell> cells_;
  double bytes_ = 0, largest_ = 0;
};

ChartPtr noLinksChart(const PlacedTraffic& placed, const TrafficChoice& choice) {
  if (ChartPtr none = noTrafficChart(placed)) return none;
  if (std::ranges::all_of(placed.traffic.kinds, [](const TrafficMatrix& kind) { return kind.cells.empty(); }))
    return emptyChart("No bytes between ranks",
                      "This run does not give the sizes of its transfers, or their ranks. Only their exposed "
                      "time is known.");
  return emptyChart("No traffic of " + nameOf(choice), "No bytes of it were recorded in " +
                                                           sampledText(placed.traffic.steps) +
                                                           ". Choose another kind, or other links.");
}

}  // namespace

ChartPtr trafficChart(const RunReader& run, const Selection& selection, const TrafficChoice& choice) {
  return trafficChart(placedTrafficOf(run, selection), choice);
}

ChartPtr trafficChart(const PlacedTrafficPtr& placed, const TrafficChoice& choice) {
  const int perBlock = ranksPerBlock(placed->ranks.size());
  const auto chart = std::make_shared<TrafficChart>(
      placed, choice, placed->ranks,
      nameOf(choice) + (perBlock > 1 ? fmt::format(", by {} ranks", perBlock) : ""));
  return chart->hasLinks() ? chart : noLinksChart(*placed, choice);
}

ChartPtr trafficDetailChart(const PlacedTrafficPtr& placed, const Selection& selection,
                            const TrafficChoice& choice) {
  const std::vector<int>& all = placed->ranks;
  std::pair<int, int> ends;
  if (!selection.ranks.empty())
    ends = {selection.ranks.front(), selection.ranks.back()};
  else if (const TrafficChart whole(placed, choice, all, ""); whole.hasLinks())
    ends = whole.largestCell();
  const int perBlock = std::max(ranksPerBlock(all.size()), kFewestDetailRanks);
  const auto blockOf = [&](int rank) {
    return (std::ranges::lower_bound(all, rank) - all.begin()) / perBlock;
  };
  std::vector<int> ranks;
  for (const int rank : all)
    if (blockOf(rank) == blockOf(ends.first) || blockOf(rank) == blockOf(ends.second)) ranks.push_back(rank);
  const auto chart = std::make_shared<TrafficChart>(placed, choice, ranks, ranksText(ranks));
  if (chart->hasLinks()) return chart;
  return emptyChart("Nothing among " + ranksText(ranks),
                    "Click a cell of the whole matrix to see its ranks here.");
}

}  // namespace weft

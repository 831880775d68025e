#include "views/scene/rank_grid_chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "views/scene/axes.h"
#include "views/scene/layout_facts.h"
#include "views/scene/text.h"

namespace weft {
namespace {

constexpr float kLargestCell = 48, kSmallestCell = 4, kNamedCell = 16;
constexpr int kCellsAcrossNode = 8, kColours = 8;

/// None is an encoder's colour.
Ink llmInk(int index) {
  constexpr std::array<Ink, kColours> kInks{Ink::Blue,  Ink::Mint, Ink::Pink,   Ink::Sky,
                                            Ink::Green, Ink::Sand, Ink::Indigo, Ink::Grey};
  return kInks.at(index % kColours);
}

class RankGridChart final : public Chart {
public:
  RankGridChart(const Job& job, GridAxis axis)
      : facts_(job),
        axis_(axis),
        ranks_(std::min(job.layout.ranks(), kMostGridRanks)),
        perNode_(std::min(job.layout.ranksPerNode, ranks_)),
        hasEncoders_(!job.encoders.empty()),
        llm_(facts_.llmGrid()),
        encoders_(facts_.encoderGrid()) {}

  float naturalHeight(float width) const override {
    return whole(width, fittingCell({width, 520})).size.height;
  }
  Scene draw(const Viewport& viewport) const override {
    return scrolled(whole(viewport.size.width, fittingCell(viewport.size)), viewport);
  }

private:
  /// Where the nodes lie, for cells of one height.
  struct Tiling {
    Size cell, node;
    float nameHeight = 0, padding = 0, gap = 0;
    int cellsAcross = 1, nodesAcross = 1;
    float height = 0;
  };

  int nodes() const { return (ranks_ + perNode_ - 1) / perNode_; }

  Tiling tilingOf(float width, float cell) const {
    const bool roomy = cell >= 10;
    Tiling tiling{.nameHeight = cell >= kNamedCell ? kLineHeight : 0,
                  .padding = roomy ? 3.0F : 1.0F,
                  .gap = roomy ? 5.0F : 2.0F,
                  .cellsAcross = std::min(perNode_, kCellsAcrossNode)};
    const auto across = static_cast<float>(tiling.cellsAcross);
    const float room = width - 2 * kMargin + tiling.gap, frame = 2 * tiling.padding - 1;
    // A power of two, so that stages and replicas line up.
    const float fitting = std::max(room / (cell * across + frame + tiling.gap), 1.0F);
    tiling.nodesAcross = static_cast<int>(std::bit_floor(static_cast<unsigned>(fitting)));
    const float widest = std::floor(
        (room / static_cast<float>(std::min(tiling.nodesAcross, nodes())) - frame - tiling.gap) / across);
    tiling.cell = {std::max(std::min(widest, cell + 12), cell), cell};

    const int rows = (perNode_ + tiling.cellsAcross - 1) / tiling.cellsAcross;
    const int nodeRows = (nodes() + tiling.nodesAcross - 1) / tiling.nodesAcross;
    tiling.node = {tiling.cell.width * across + frame,
                   cell * static_cast<float>(rows) + tiling.nameHeight + frame};
    tiling.height = (tiling.node.height + tiling.gap) * static_cast<float>(nodeRows) + 2;
    return tiling;
  }

  float fittingCell(Size size) const {
    const float grids = hasEncoders_ ? 2 : 1;
    const float text = whole(size.width, 0).size.height;
    float cell = kLargestCell;
    while (cell > kSmallestCell) {
      const Tiling tiling = tilingOf(size.width, cell);
      if (tiling.node.width <= size.width - 2 * kMargin && text + grids * tiling.height <= size.height) break;
      cell -= 1;
    }
    return cell;
  }

  /// With cells of no height, it has only the text.
  Scene whole(float width, float cell) const {
    Scene scene{.size = {std::max(width, 2 * kMargin), 0}};
    float top = 0;
    const auto addText = [&](const std::string& text, Ink ink) {
      for (std::string& line : wrapped(text, width - 2 * kMargin)) {
        scene.labels.push_back({{kMargin, top + kLineHeight / 2}, std::move(line), ink});
        top += kLineHeight;
      }
    };
    for (const bool ofEncoders : {false, true}) {
      if (ofEncoders && !hasEncoders_) break;
      const GridFacts& grid = ofEncoders ? encoders_ : llm_;
      top = addCaption(scene, top, ofEncoders ? "Encoder grid" : "LLM grid", grid.shape) + 2;
      if (cell > 0) top = addNodes(scene, top, tilingOf(scene.size.width, cell), ofEncoders);
      top = addLegend(scene, top, ofEncoders ? encoderLegend() : llmLegend());
      if (!grid.insideNodes.empty()) addText("Inside a node: " + grid.insideNodes, Ink::Muted);
      if (!grid.acrossNodes.empty()) addText("Across nodes: " + grid.acrossNodes, Ink::Text);
      top += 4;
    }
    if (ranks_ < facts_.job().layout.ranks())
      addText(fmt::format("The first {} of {} ranks are drawn.", ranks_, facts_.job().layout.ranks()),
              Ink::Muted);
    scene.size.height = top + 2;
    return scene;
  }

  float addNodes(Scene& scene, float top, const Tiling& tiling, bool ofEncoders) const {
    const auto placeOf = [](int index, int across, Point origin, Size pitch) {
      const int row = index / across;
      return Point{origin.x + pitch.width * static_cast<float>(index % across),
                   origin.y + pitch.height * static_cast<float>(row)};
    };
    for (int node = 0; node < nodes(); ++node) {
      const Point at = placeOf(node, tiling.nodesAcross, {kMargin, top},
                               {tiling.node.width + tiling.gap, tiling.node.height + tiling.gap});
      scene.shapes.push_back({{at.x, at.y, tiling.node.width, tiling.node.height}, Ink::Grid});
      if (tiling.nameHeight > 0)
        scene.labels.push_back({{at.x + tiling.padding + 1, at.y + tiling.nameHeight / 2 + 1},
                                elided(fmt::format("node {}", node), tiling.node.width - tiling.padding),
                                Ink::Muted});
      for (int slot = 0; slot < perNode_ && node * perNode_ + slot < ranks_; ++slot) {
        const Point corner =
            placeOf(slot, tiling.cellsAcross,
                    {at.x + tiling.padding, at.y + tiling.padding + tiling.nameHeight}, tiling.cell);
        addRank(scene, node * perNode_ + slot,
                {corner.x, corner.y, tiling.cell.width - 1, tiling.cell.height - 1}, ofEncoders);
      }
    }
    return top + tiling.height;
  }

  void addRank(Scene& scene, int rank, const Box& box, bool ofEncoders) const {
    const std::optional<int> index = ofEncoders ? facts_.encoderGroupOf(rank) : facts_.indexOf(axis_, rank);
    Ink ink = Ink::Background;
    if (index) ink = ofEncoders ? encoderInk(*index) : llmInk(*index);
    scene.shapes.push_back({box, ink});
    scene.hits.push_back({box, [this, rank] { return facts_.describe(rank); }});
    const Ink textInk = index ? labelInkOn(ink) : Ink::Muted;
    const std::string number = std::to_string(rank);
    if (box.height < kFontPixels + 1 || textWidth(std::to_string(ranks_ - 1)) + 2 > box.width) return;
    const std::string role = index ? fmt::format("{} {}", ofEncoders ? "group" : wordOf(axis_), *index) : "";
    const bool twoLines = index && box.height >= 2 * kLineHeight && textWidth(role) + 2 <= box.width &&
                          (!ofEncoders || facts_.job().layout.encoder.sp > 1);
    const Point center = box.center();
    scene.labels.push_back({{center.x, center.y - (twoLines ? 7.0F : 0.0F)},
                            number,
                            textInk,
                            Align::Center,
                            twoLines ? Weight::Bold : Weight::Regular});
    if (twoLines) scene.labels.push_back({{center.x, center.y + 7}, role, textInk, Align::Center});
  }

  Ink encoderInk(int group) const {
    return facts_.job().layout.encoder.sp > 1 && group % 2 == 1 ? Ink::Vermilion : Ink::Orange;
  }

  std::vector<LegendEntry> llmLegend() const {
    const int degree = facts_.degreeOf(axis_);
    std::vector<LegendEntry> entries;
    for (int index = 0; index < std::min(degree, kColours); ++index) {
      std::string name = fmt::format("{} {}", wordOf(axis_), index);
      if (index + kColours < degree)
        name += fmt::format(", {}{}", index + kColours, index + 2 * kColours < degree ? ", …" : "");
      else if (axis_ == GridAxis::Pipeline && degree <= kColours)
        name += ": " + facts_.layersOfStage(index);
      entries.push_back({std::move(name), llmInk(index)});
    }
    if (facts_.job().layout.llmRanks() < ranks_) entries.push_back({"no LLM", Ink::Axis, Fill::Outline});
    return entries;
  }

  std::vector<LegendEntry> encoderLegend() const {
    const Layout& layout = facts_.job().layout;
    std::vector<LegendEntry> entries{{"runs the encoders", Ink::Orange}};
    if (layout.encoder.sp > 1) entries.front().name = "a group sharing long inputs";
    if (layout.encoder.sp > 1 && layout.encoderRanks() > layout.encoder.sp)
      entries.push_back({"the next group", Ink::Vermilion});
    if (layout.encoderRanks() < layout.ranks()) entries.push_back({"no encoder", Ink::Axis, Fill::Outline});
    return entries;
  }

  LayoutFacts facts_;
  GridAxis axis_;
  int ranks_, perNode_;
  bool hasEncoders_;
  GridFacts llm_, encoders_;
};

}  // namespace

ChartPtr rankGridChart(const Job& job, GridAxis colouredBy) {
  return std::make_shared<RankGridChart>(job, colouredBy);
}

}  // namespace weft

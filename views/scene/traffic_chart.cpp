#include "views/scene/traffic_chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "views/scene/axes.h"
#include "views/scene/figures.h"
#include "views/scene/text.h"

namespace weft {
namespace {

constexpr float kSmallestCell = 3, kLargestCell = 110;
constexpr int kMostCellsAcross = 64;

/// Even the smallest transfer must differ from none.
float opacityOf(double share) { return 0.15F + 0.85F * static_cast<float>(share); }

class TrafficChart final : public Chart {
public:
  TrafficChart(TrafficMatrix matrix, const Traffic& traffic, StepRange steps)
      : matrix_(std::move(matrix)),
        ranks_(traffic.ranks),
        stepCount_(static_cast<double>(traffic.steps)),
        steps_(steps) {}

  float naturalHeight(float /*width*/) const override { return 310; }

  Scene draw(const Viewport& viewport) const override {
    constexpr float kGutter = 62, kKeyWidth = 84;
    Scene scene{.size = viewport.size};
    const float top =
        addCaption(scene, 0, matrix_.kind,
                   fmt::format("{} a step, {}", bytesText(perStep(matrix_.totalBytes)), stepsText(steps_))) +
        18;
    const float tall = std::max(scene.size.height - top - kMargin, 8.0F);
    const float wide = std::max(scene.size.width - kGutter - kKeyWidth, 8.0F);
    const int fitting =
        std::clamp(static_cast<int>(std::min(tall, wide) / kSmallestCell), 1, kMostCellsAcross);
    const auto perCell =
        static_cast<int>(std::bit_ceil(static_cast<unsigned>((ranks_ + fitting - 1) / fitting)));
    const int cells = (ranks_ + perCell - 1) / perCell;
    // Cells may be up to twice as wide as they are tall, which leaves room for their figures.
    const float cellHeight =
        std::min(std::floor(std::min(tall, wide) / static_cast<float>(cells)), kLargestCell);
    const Size cell{std::min({std::floor(wide / static_cast<float>(cells)), 2 * cellHeight, kLargestCell}),
                    cellHeight};
    const Box grid{kGutter, top, cell.width * static_cast<float>(cells),
                   cell.height * static_cast<float>(cells)};

    scene.shapes.push_back({grid, Ink::Panel});
    addRankLabels(scene, grid, cell, perCell);
    const double largest = addCells(scene, grid, cell, perCell);
    addKey(scene, {grid.right() + 10, grid.y, 10, std::min(grid.height, 120.0F)}, largest);
    return scene;
  }

private:
  double perStep(std::int64_t bytes) const { return static_cast<double>(bytes) / stepCount_; }

  std::string ranksText(int block, int perCell) const {
    const int first = block * perCell, last = std::min(first + perCell, ranks_) - 1;
    return first == last ? fmt::format("rank {}", first) : fmt::format("ranks {}–{}", first, last);
  }

  void addRankLabels(Scene& scene, const Box& grid, Size cell, int perCell) const {
    const auto every = [](float needed, float has) {
      return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::ceil(needed / has))));
    };
    for (int block = 0; block * perCell < ranks_; ++block) {
      const float middle = static_cast<float>(block) + 0.5F;
      if (block % every(14, cell.height) == 0)
        scene.labels.push_back({{grid.x - 5, grid.y + cell.height * middle},
                                fmt::format("from {}", block * perCell),
                                Ink::Muted,
                                Align::Right});
      if (block % every(ranks_ > 10 ? 44 : 28, cell.width) == 0)
        scene.labels.push_back({{grid.x + cell.width * middle, grid.y - 9},
                                fmt::format("to {}", block * perCell),
                                Ink::Muted,
                                Align::Center});
    }
  }

  /// Returns the largest cell's bytes a step.
  double addCells(Scene& scene, const Box& grid, Size cell, int perCell) const {
    std::map<std::pair<int, int>, std::int64_t> blocks;
    std::int64_t largest = 1;
    for (const TrafficCell& pair : matrix_.cells)
      if (std::min(pair.srcRank, pair.dstRank) >= 0 && std::max(pair.srcRank, pair.dstRank) < ranks_)
        largest = std::max(largest, blocks[{pair.srcRank / perCell, pair.dstRank / perCell}] += pair.bytes);
    const float gap = cell.height >= 8 ? 1 : 0;
    for (const auto& block : blocks) {
      const auto [from, to] = block.first;
      const double share = static_cast<double>(block.second) / static_cast<double>(largest);
      const double bytes = perStep(block.second);
      const Box box{grid.x + cell.width * static_cast<float>(to),
                    grid.y + cell.height * static_cast<float>(from), cell.width - gap, cell.height - gap};
      scene.shapes.push_back({box, Ink::Blue, Fill::Solid, opacityOf(share)});
      if (box.height > kFontPixels && textWidth(bytesText(bytes)) + 4 <= box.width)
        scene.labels.push_back(
            {box.center(), bytesText(bytes), share > 0.65 ? Ink::White : Ink::Text, Align::Center});
      scene.hits.push_back({box, [this, pair = block.first, perCell, bytes] {
                              return fmt::format("{} → {}\n{} a step\n{} of this kind",
                                                 ranksText(pair.first, perCell),
                                                 ranksText(pair.second, perCell), bytesText(bytes),
                                                 percentText(bytes / perStep(matrix_.totalBytes)));
                            }});
    }
    return perStep(largest);
  }

  static void addKey(Scene& scene, const Box& key, double largest) {
    constexpr int kShades = 8;
    const float height = std::floor(key.height / kShades);
    for (int shade = 0; shade < kShades; ++shade)
      scene.shapes.push_back({{key.x, key.y + height * static_cast<float>(shade), key.width, height},
                              Ink::Blue,
                              Fill::Solid,
                              opacityOf(1 - shade / (kShades - 1.0))});
    scene.labels.push_back({{key.right() + 4, key.y + 6}, bytesText(largest), Ink::Muted});
    scene.labels.push_back({{key.right() + 4, key.y + height * kShades - 6}, "> 0", Ink::Muted});
  }

  TrafficMatrix matrix_;
  int ranks_;
  double stepCount_;
  StepRange steps_;
};

}  // namespace

std::vector<std::string> trafficKinds(const Traffic& traffic) {
  std::vector<const TrafficMatrix*> order;
  order.reserve(traffic.kinds.size());
  for (const TrafficMatrix& matrix : traffic.kinds) order.push_back(&matrix);
  std::ranges::stable_sort(order, {}, [](const TrafficMatrix* matrix) {
    return std::pair(matrix->kind != "reshard", -matrix->totalBytes);
  });
  std::vector<std::string> kinds;
  kinds.reserve(order.size() + 1);
  for (const TrafficMatrix* matrix : order) kinds.push_back(matrix->kind);
  if (kinds.size() > 1) kinds.emplace_back("all");
  return kinds;
}

ChartPtr trafficChart(const Traffic& traffic, const std::string& kind, StepRange steps) {
  if (traffic.steps == 0)
    return emptyChart("No traffic to show",
                      "Move the timeline onto a finished step to see what its ranks sent.");
  if (traffic.all.totalBytes <= 0)
    return emptyChart("No traffic", "No transfer between ranks was recorded in " + stepsText(steps) + ".");
  const auto found = std::ranges::find(traffic.kinds, kind, &TrafficMatrix::kind);
  if (kind != "all" && (found == traffic.kinds.end() || found->totalBytes <= 0))
    return emptyChart("No " + kind + " traffic",
                      "There was none in " + stepsText(steps) + ". Choose another kind.");
  return std::make_shared<TrafficChart>(kind == "all" ? traffic.all : *found, traffic, steps);
}

}  // namespace weft

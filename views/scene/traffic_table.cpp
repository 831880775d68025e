#include "views/scene/traffic_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "views/scene/chart_parts.h"
#include "views/scene/figures.h"
#include "views/scene/text.h"

namespace weft {
namespace {

constexpr float kRowHeight = 20, kTop = 48, kColumnWidth = 82;

struct Column {
  const char *heading, *meaning;
};
constexpr std::array<Column, 3> kColumns{
    {{"Bytes", "Sent by all ranks in a step."},
     {"Bandwidth",
      "One rank's bytes over their time on the link, counted from when the last rank arrived. A transfer "
      "that "
      "nobody waited for cannot be timed."},
     {"Exposed", "A mean rank's time in a step with nothing to compute while these bytes were under way."}}};

struct Row {
  std::string kind, name;
  LinkUse use;
  bool isPart = false;  ///< Of the row above.
};

class TrafficTable final : public Chart {
public:
  TrafficTable(PlacedTrafficPtr placed, std::optional<std::string> markedKind)
      : placed_(std::move(placed)), markedKind_(std::move(markedKind)) {
    TrafficMatrix all;
    for (const TrafficMatrix& matrix : placed_->traffic.kinds) {
      all.total += matrix.total;
      all.insideNodes += matrix.insideNodes;
      all.acrossNodes += matrix.acrossNodes;
    }
    addRows(all, "all kinds");
    for (const TrafficMatrix& matrix : placed_->traffic.kinds) addRows(matrix, matrix.kind);
  }

  float naturalHeight(float width) const override {
    return kTop + kRowHeight * static_cast<float>(rows_.size()) +
           kLineHeight * static_cast<float>(noteLines(width).size()) + 14;
  }

  Scene draw(const Viewport& viewport) const override {
    Scene scene{
        .size = {viewport.size.width, std::max(naturalHeight(viewport.size.width), viewport.size.height)}};
    addCaption(scene, 0, "Traffic by kind", meanText(placed_->traffic.steps));
    for (std::size_t column = 0; column < kColumns.size(); ++column) {
      const Box cell = cellOf(scene, column, kTop - kRowHeight - 1);
      scene.labels.push_back({{cell.right(), cell.center().y},
                              elided(kColumns[column].heading, cell.width),
                              Ink::Muted,
                              Align::Right});
      scene.hits.push_back(
          {cell,
           [column] { return fmt::format("{}\n{}", kColumns[column].heading, kColumns[column].meaning); }});
    }
    scene.shapes.push_back({{kMargin, kTop - 1, scene.size.width - 2 * kMargin, 1}, Ink::Axis});
    float y = kTop;
    for (const Row& row : rows_) {
      drawRow(scene, row, y);
      y += kRowHeight;
    }
    for (const std::string& line : noteLines(scene.size.width))
      scene.labels.push_back({{kMargin, y += kLineHeight}, line, Ink::Muted});
    return scrolled(std::move(scene), viewport, kTop);
  }

private:
  void addRows(const TrafficMatrix& matrix, const std::string& name) {
    rows_.push_back({matrix.kind, name, matrix.total});
    if (placed_->places.nodeCount < 2) return;
    if (matrix.insideNodes.bytes > 0)
      rows_.push_back({matrix.kind, "inside nodes", matrix.insideNodes, true});
    if (matrix.acrossNodes.bytes > 0)
      rows_.push_back({matrix.kind, "across nodes", matrix.acrossNodes, true});
  }

  std::vector<std::string> noteLines(float width) const {
    const RankPlaces& places = placed_->places;
    std::string note = fmt::format("The ranks are on {} nodes.", places.nodeCount);
    if (places.nodeCount == 0) note = "The run does not say which ranks share a node.";
    if (places.nodeCount == 1) note = "All ranks are on one node.";
    if (places.plannedNodes)
      note = fmt::format("All ranks ran on one host; the {} nodes are those of layout.ranks_per_node.",
                         places.nodeCount);
    return wrapped(note, width - 2 * kMargin);
  }

  static Box cellOf(const Scene& scene, std::size_t column, float y) {
    const float width = std::min(kColumnWidth, std::floor(scene.size.width / 4.4F));
    return {scene.size.width - kMargin - 4 - width * static_cast<float>(kColumns.size() - column), y, width,
            kRowHeight};
  }

  std::array<std::string, 3> cellsOf(const Row& row) const {
    return {row.use.bytes > 0 ? bytesText(row.use.bytes) : kNoFigure, bandwidthText(row.use),
            durationText(row.use.exposedNs / placed_->recordedRanks)};
  }

  void drawRow(Scene& scene, const Row& row, float y) const {
    const Box box{kMargin, y, scene.size.width - 2 * kMargin, kRowHeight};
    if (row.kind == markedKind_) scene.shapes.push_back({box, Ink::Accent, Fill::Solid, 0.14F});
    if (!row.isPart && y > kTop) scene.shapes.push_back({{box.x, y, box.width, 1}, Ink::Grid});
    const Ink ink = row.isPart ? Ink::Muted : Ink::Text;
    const Weight weight = row.kind.empty() && !row.isPart ? Weight::Bold : Weight::Regular;
    const float x = box.x + (row.isPart ? 16.0F : 4.0F), middle = box.center().y;
    scene.labels.push_back(
        {{x, middle}, elided(row.name, cellOf(scene, 0, y).x + 14 - x, weight), ink, Align::Left, weight});
    const std::array<std::string, 3> cells = cellsOf(row);
    for (std::size_t column = 0; column < cells.size(); ++column)
      scene.labels.push_back({{cellOf(scene, column, y).right(), middle}, cells[column], ink, Align::Right});
    scene.hits.push_back({box,
                          [&row, cells] {
                            const std::string kind = row.kind.empty() ? "all kinds" : shortName(row.kind);
                            return fmt::format("{}{}\n{} a step\nbandwidth {}\n{} exposed on a mean rank",
                                               kind, row.isPart ? ", " + row.name : "", cells[0], cells[1],
                                               cells[2]);
                          },
                          [&row] { return Pick{.item = KindPick{row.kind}}; }});
  }

  PlacedTrafficPtr placed_;
  std::optional<std::string> markedKind_;
  std::vector<Row> rows_;
};

}  // namespace

ChartPtr trafficTable(const RunReader& run, const Selection& selection) {
  return trafficTable(placedTrafficOf(run, selection));
}

ChartPtr trafficTable(PlacedTrafficPtr placed, std::optional<std::string> markedKind) {
  if (ChartPtr none = noTrafficChart(*placed)) return none;
  return std::make_shared<TrafficTable>(std::move(placed), std::move(markedKind));
}

}  // namespace weft

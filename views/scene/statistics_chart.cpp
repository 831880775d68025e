#include "views/scene/statistics_chart.h"

#include <fmt/core.h>

#include <algorithm>

#include "views/scene/axes.h"
#include "views/scene/figures.h"
#include "views/scene/text.h"

namespace weft {
namespace {

constexpr std::size_t kMostRows = 16;
constexpr float kRowHeight = 18, kWidestColumn = 104;

using Row = std::vector<std::string>;

/// A row is a name and then figures.
struct Table {
  std::string heading, remark;
  Row columns;
  std::vector<Row> rows;
};

std::string timeText(std::int64_t ns, std::int64_t count = 1) {
  return count > 0 ? durationText(static_cast<double>(ns) / static_cast<double>(count)) : kNoFigure;
}

Table kernelsOf(const Summary& summary) {
  Table table{
      "The longest kernels", "over all ranks and the whole run", {"", "count", "total", "mean", "longest"}};
  for (const KernelRow& kernel : summary.kernels)
    table.rows.push_back({kernel.name, std::to_string(kernel.count), timeText(kernel.totalNs),
                          timeText(kernel.totalNs, kernel.count), timeText(kernel.maxNs)});
  return table;
}

Table collectivesOf(const Summary& summary) {
  Table table{"A mean collective",
              "waiting lasts until the last rank arrives",
              {"", "count", "waiting", "transfer", "bus bandwidth"}};
  for (const CollectiveTotal& total : summary.collectives)
    table.rows.push_back({total.operation, std::to_string(total.count), timeText(total.waitNs, total.matched),
                          timeText(total.transferNs, total.count),
                          total.busBytesPerS ? bytesText(*total.busBytesPerS) + "/s" : kNoFigure});
  return table;
}

Table ranksOf(const Summary& summary) {
  Table table{"Ranks", "over the whole run", {"", "compute", "exposed comm.", "overlap", "idle"}};
  std::vector<RankSummary> ranks = summary.perRank;
  std::erase_if(ranks, [](const RankSummary& rank) { return !rank.spanNs; });
  if (ranks.size() > kMostRows) {
    std::ranges::stable_sort(ranks, std::greater(), &RankSummary::computeNs);
    table.remark += ", busiest first";
  }
  for (const RankSummary& rank : ranks)
    table.rows.push_back({fmt::format("rank {}", rank.rank), textOf(rank.computeNs, durationText),
                          textOf(rank.exposedCommNs, durationText), textOf(rank.commOverlap, percentText),
                          textOf(rank.idleNs, durationText)});
  return table;
}

Table criticalPathOf(const Summary& summary) {
  Table table{"The critical path", "the chain of work that sets the step", {"", "share"}};
  if (summary.perRank.size() < 2) return table;
  std::vector<CriticalRow> parts = summary.criticalPath;
  std::ranges::stable_sort(parts, std::greater(), &CriticalRow::durNs);
  double totalNs = 0;
  for (const CriticalRow& part : parts) totalNs += static_cast<double>(part.durNs);
  for (const CriticalRow& part : parts)
    if (const double share = static_cast<double>(part.durNs) / totalNs; share >= 0.01)
      table.rows.push_back(
          {fmt::format("rank {}: {}", part.rank,
                       part.activity == "compute" ? "compute" : describe(idleCauseNamed(part.activity))),
           percentText(share)});
  return table;
}

Table efficiencyOf(const Summary& summary) {
  Table table{"Efficiency", "without warm-up"};
  if (summary.modelFlopsPerS)
    table.rows.push_back({"The model's work", flopsText(*summary.modelFlopsPerS) + "/s"});
  if (summary.mfu) table.rows.push_back({"MFU", percentText(*summary.mfu)});
  if (summary.stragglerSlowdown)
    table.rows.push_back(
        {"The step over a replay with even work", fmt::format("{:.2f}×", *summary.stragglerSlowdown)});
  return table;
}

class StatisticsChart final : public Chart {
public:
  explicit StatisticsChart(std::vector<Table> tables) : tables_(std::move(tables)) {}

  float naturalHeight(float width) const override { return whole(width).size.height; }
  Scene draw(const Viewport& viewport) const override {
    return scrolled(whole(viewport.size.width), viewport);
  }

private:
  Scene whole(float width) const {
    Scene scene{.size = {width, 0}};
    float& top = scene.size.height;
    for (const Table& table : tables_) {
      top = addCaption(scene, top, table.heading, table.remark);
      if (!table.columns.empty()) addRow(scene, table.columns, Ink::Muted);
      for (std::size_t index = 0; index < std::min(table.rows.size(), kMostRows); ++index) {
        const Row& row = table.rows[index];
        const Box box{kMargin, top, width - 2 * kMargin, kRowHeight};
        if (index % 2 == 0) scene.shapes.push_back({box, Ink::Panel});
        scene.hits.push_back({box, [&row] { return elided(row.front(), 2400); }});
        addRow(scene, row, Ink::Text);
      }
      if (table.rows.size() > kMostRows)
        addRow(scene, {fmt::format("and {} more", table.rows.size() - kMostRows)}, Ink::Muted);
      top += 8;
    }
    return scene;
  }

  static void addRow(Scene& scene, const Row& row, Ink ink) {
    const float y = scene.size.height + kRowHeight / 2,
                column = std::min(kWidestColumn, scene.size.width / 6);
    float right = scene.size.width - kMargin - 4;
    for (std::size_t index = row.size() - 1; index > 0; --index, right -= column)
      scene.labels.push_back({{right, y}, elided(row[index], column - 4), ink, Align::Right});
    scene.labels.push_back({{kMargin + 4, y}, elided(row.front(), right - kMargin - 4), ink});
    scene.size.height += kRowHeight;
  }

  std::vector<Table> tables_;
};

}  // namespace

ChartPtr statisticsChart(const Summary& summary) {
  std::vector<Table> tables{kernelsOf(summary), collectivesOf(summary), ranksOf(summary),
                            criticalPathOf(summary), efficiencyOf(summary)};
  std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
  if (tables.empty()) return emptyChart("No statistics", "They need a finished step, or kernels.");
  return std::make_shared<StatisticsChart>(std::move(tables));
}

}  // namespace weft

#include "views/scene/differences_chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "views/scene/axes.h"
#include "views/scene/figures.h"
#include "views/scene/text.h"

namespace weft {
namespace {

constexpr float kRowHeight = 18, kCellWidth = 66, kLeastName = 160, kLeastBars = 70, kMostBars = 220;
constexpr std::array<const char*, 5> kHeadings{"Before", "After", "Change", "Noise", "Verdict"};

Ink inkOf(Change change) {
  switch (change) {
    case Change::Better: return Ink::Good;
    case Change::Worse: return Ink::Bad;
    case Change::WithinNoise: return Ink::Muted;
    default: return Ink::Text;
  }
}

std::string tooltipOf(const Difference& row) {
  const auto [before, after, change, noise, verdict] = cellsOf(row);
  const std::string share = row.before > 0 && row.unit != "share"
                                ? fmt::format(" ({:+.1f}%)", 100 * (row.after / row.before - 1))
                                : "";
  return fmt::format("{}\n{}\n{} → {}: {}{}\n{}", shortName(row.name), row.group, before, after, change,
                     share,
                     row.noise ? fmt::format("Step-to-step variation explains up to {} (95%).", noise)
                               : "Its noise is unknown: that takes its figure for three steps of each run.");
}

class DifferencesChart final : public Chart {
public:
  explicit DifferencesChart(std::vector<Difference> rows) : rows_(std::move(rows)) {
    for (const Difference& row : rows_)
      if (row.unit == "ns")
        widestNs_ = std::max({widestNs_, std::abs(row.after - row.before), row.noise.value_or(0)});
  }

  float naturalHeight(float width) const override { return whole(width).size.height; }
  Scene draw(const Viewport& viewport) const override {
    return scrolled(whole(viewport.size.width), viewport);
  }

private:
  Scene whole(float width) const {
    Scene scene{.size = {width, 0}};
    const float spare = width - 2 * kMargin - kLeastName - kCellWidth * kHeadings.size();
    const float bars = spare >= kLeastBars ? std::min(spare, kMostBars) : 0;
    // Before and after give way to the name; the tooltip has them.
    const std::size_t firstCell = spare < -kLeastName / 2 ? 2 : 0;
    const auto rightOf = [&](std::size_t cell) {
      return width - kMargin - bars - kCellWidth * static_cast<float>(kHeadings.size() - 1 - cell);
    };
    const float nameRoom = rightOf(firstCell) - kCellWidth - kMargin;
    float top = 4;
    const auto addLabel = [&](float x, std::string text, Ink ink, Align align,
                              Weight weight = Weight::Regular) {
      scene.labels.push_back({{x, top + kRowHeight / 2}, std::move(text), ink, align, weight});
    };
    const std::string* group = nullptr;
    for (const Difference& row : rows_) {
      if (group == nullptr || *group != row.group) {
        if (group != nullptr) top += 5;
        addLabel(kMargin, elided(row.group, group == nullptr ? nameRoom : width - 2 * kMargin, Weight::Bold),
                 Ink::Text, Align::Left, Weight::Bold);
        for (std::size_t cell = firstCell; group == nullptr && cell < kHeadings.size(); ++cell)
          addLabel(rightOf(cell), kHeadings[cell], Ink::Muted, Align::Right);
        top += kRowHeight;
        scene.shapes.push_back({{kMargin, top - 1, width - 2 * kMargin, 1}, Ink::Grid});
        group = &row.group;
      }
      addLabel(kMargin, elided(row.name, nameRoom), Ink::Text, Align::Left);
      const std::array<std::string, 5> cells = cellsOf(row);
      const std::array inks{Ink::Text, Ink::Text, inkOf(row.change), Ink::Muted, inkOf(row.change)};
      for (std::size_t cell = firstCell; cell < cells.size(); ++cell)
        addLabel(rightOf(cell), cells[cell], inks[cell], Align::Right);
      if (bars > 0 && row.unit == "ns") addBar(scene, row, {width - bars, top, bars - kMargin, kRowHeight});
      scene.hits.push_back(
          {{kMargin - 3, top, width - 2 * kMargin + 6, kRowHeight}, [&row] { return tooltipOf(row); }});
      top += kRowHeight;
    }
    scene.size.height = top + 6;
    return scene;
  }

  void addBar(Scene& scene, const Difference& row, const Box& lane) const {
    const Scale scale = across(lane, {-widestNs_, widestNs_});
    const auto boxOf = [&](double one, double other, float inset) {
      const float left = std::round(scale(std::min(one, other)));
      return Box{left, lane.y + inset, std::max(std::round(scale(std::max(one, other))) - left, 1.0F),
                 lane.height - 2 * inset};
    };
    if (row.noise) scene.shapes.push_back({boxOf(-*row.noise, *row.noise, 2), Ink::Axis, Fill::Solid, 0.5F});
    scene.shapes.push_back({boxOf(0, row.after - row.before, 6), inkOf(row.change)});
    scene.shapes.push_back({boxOf(0, 0, 0), Ink::Axis});
  }

  std::vector<Difference> rows_;
  double widestNs_ = 1;
};

}  // namespace

ChartPtr differencesChart(std::vector<Difference> differences) {
  if (differences.empty()) return emptyChart("No differences yet", "Each run needs a finished step.");
  return std::make_shared<DifferencesChart>(std::move(differences));
}

}  // namespace weft

#include "views/scene/lengths_chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "views/scene/chart_parts.h"
#include "views/scene/figures.h"
#include "views/scene/text.h"

namespace weft {
namespace {

constexpr float kGutter = 46, kPartHeading = 18, kLowestPart = 44;
constexpr Ink kSplitInk = Ink::Indigo;

const char* unitOf(const PartLengths& part) { return part.part == "llm" ? "tokens" : "positions"; }

double logOf(std::int64_t length) { return std::log2(static_cast<double>(length)); }

std::string tooltipOf(const PartLengths& part, const LengthBin& bin) {
  double cost = 0;
  for (const LengthBin& any : part.bins) cost += any.cost;
  const std::int64_t count = bin.whole + bin.split;
  return fmt::format("{}: {}{} {}\n{} of {} inputs{}\n{} of its FLOP", shortName(part.part), bin.shortest,
                     bin.longest > bin.shortest ? fmt::format("–{}", bin.longest) : "", unitOf(part), count,
                     part.count, bin.split > 0 ? fmt::format(", {} split", bin.split) : "",
                     percentText(bin.cost / cost));
}

class LengthsChart final : public Chart {
public:
  LengthsChart(SampleLengths lengths, const Selection& selection, std::optional<LengthPick> marked)
      : lengths_(std::move(lengths)), remark_(sampledText(lengths_.steps)), marked_(std::move(marked)) {
    if (!selection.ranks.empty()) remark_ += ", " + ranksText(selection.ranks);
    Range logs{HUGE_VAL, logOf(lengths_.threshold + 1)};
    if (lengths_.threshold > 0) logs.low = logs.high;
    for (const PartLengths& part : lengths_.parts) {
      logs = {std::min(logs.low, logOf(part.bins.front().shortest)),
              std::max(logs.high, logOf(part.bins.back().longest + 1))};
      if (part.shortestSplit) legend_ = {{fmt::format("split over {} ranks", lengths_.groupSize), kSplitInk}};
    }
    logs_ = {std::floor(logs.low), std::max(logs.high + 0.1, std::floor(logs.low) + 3)};
  }

  float naturalHeight(float /*width*/) const override {
    return 50 + 84 * static_cast<float>(std::min<std::size_t>(lengths_.parts.size(), 7));
  }

  Scene draw(const Viewport& viewport) const override {
    Scene scene{.size = viewport.size};
    const float top = addHeading(scene, "Lengths", remark_, legend_);
    const auto parts = static_cast<float>(lengths_.parts.size());
    const float pitch =
        std::max(std::floor((scene.size.height - top - kAxisHeight - 2) / parts), kLowestPart);
    Ticks doublings;
    for (int power = static_cast<int>(logs_.low); power <= logs_.high; ++power)
      doublings.values.push_back(power);
    for (std::size_t part = 0; part < lengths_.parts.size(); ++part) {
      const Box plot{kGutter, top + pitch * static_cast<float>(part) + kPartHeading,
                     std::max(scene.size.width - kGutter - kMargin - 4, 8.0F), pitch - kPartHeading};
      const bool last = part + 1 == lengths_.parts.size();
      addBottomAxis(scene, plot, logs_, doublings,
                    [last](double power) { return last ? fmt::format("{:.0f}", std::exp2(power)) : ""; });
      drawPart(scene, plot, part);
    }
    scene.size.height = top + pitch * parts + kAxisHeight + 2;
    return scrolled(std::move(scene), viewport, top);
  }

private:
  void drawPart(Scene& scene, const Box& plot, std::size_t index) const {
    const PartLengths& part = lengths_.parts[index];
    std::int64_t most = 1;
    for (const LengthBin& bin : part.bins) most = std::max(most, bin.whole + bin.split);
    const Scale xOf = across(plot, logs_), yOf = upwards(plot, {0, 1.06 * static_cast<double>(most)});
    scene.labels.push_back({{plot.x - 6, yOf(static_cast<double>(most)) + 2},
                            countText(static_cast<double>(most)),
                            Ink::Muted,
                            Align::Right});
    for (const LengthBin& bin : part.bins) {
      const float left = std::round(xOf(logOf(bin.shortest)));
      const Box slot{left, plot.y, std::max(std::round(xOf(logOf(bin.longest + 1))) - left, 2.0F),
                     plot.height};
      const auto heightOf = [&](std::int64_t count) {
        return count > 0 ? std::max(std::round(plot.bottom() - yOf(static_cast<double>(count))), 2.0F) : 0;
      };
      const float all = heightOf(bin.whole + bin.split), split = heightOf(bin.split);
      const LengthPick pick{part.part, bin.shortest, bin.longest};
      const float opacity = !marked_ || marked_ == pick ? 1 : 0.4F;
      if (all > split)
        scene.shapes.push_back({{left, plot.bottom() - all + split, slot.width - 1, all - split},
                                partInk(index),
                                Fill::Solid,
                                opacity});
      if (split > 0)
        scene.shapes.push_back(
            {{left, plot.bottom() - all, slot.width - 1, split}, kSplitInk, Fill::Solid, opacity});
      scene.hits.push_back(
          {slot, [&part, &bin] { return tooltipOf(part, bin); }, [pick] { return Pick{.item = pick}; }});
    }
    addPartHeading(scene, plot, part, addThreshold(scene, plot, part));
  }

  /// Returns where its words begin on the heading's line.
  float addThreshold(Scene& scene, const Box& plot, const PartLengths& part) const {
    if (part.part == "llm") return plot.right();
    std::string words = lengths_.groupSize > 1 ? "none split" : "never split: sp = 1";
    std::optional<std::int64_t> firstLong = part.shortestSplit;
    if (lengths_.threshold > 0) {
      firstLong = lengths_.threshold + 1;
      words = fmt::format("threshold {}", lengths_.threshold);
    } else if (firstLong) {
      words = fmt::format("auto threshold: split from {}", *firstLong);
    }
    if (firstLong)
      scene.shapes.push_back(
          {{std::round(across(plot, logs_)(logOf(*firstLong))) - 1, plot.y, 2, plot.height}, Ink::Critical});
    words = elided(words, plot.width / 2);
    scene.labels.push_back(
        {{plot.right(), plot.y - 8}, words, firstLong ? Ink::Critical : Ink::Muted, Align::Right});
    return plot.right() - textWidth(words) - 10;
  }

  static void addPartHeading(Scene& scene, const Box& plot, const PartLengths& part, float right) {
    const std::string name = elided(part.part, (right - plot.x) / 2);
    const float x = plot.x + textWidth(name) + 8;
    scene.labels.push_back({{plot.x, plot.y - 8}, name});
    scene.labels.push_back({{x, plot.y - 8},
                            elided(fmt::format("{} inputs, median {}, longest {} {}", part.count, part.median,
                                               part.longest, unitOf(part)),
                                   right - x),
                            Ink::Muted});
  }

  SampleLengths lengths_;
  std::string remark_;
  std::optional<LengthPick> marked_;
  std::vector<LegendEntry> legend_;
  Range logs_;  ///< The axis, in doublings.
};

}  // namespace

ChartPtr lengthsChart(const RunReader& run, const Selection& selection, std::optional<LengthPick> marked) {
  SampleLengths lengths = lengthsOf(run, {selection.steps.value_or(StepRange{}), selection.ranks});
  if (lengths.parts.empty())
    return emptyChart("No samples to show",
                      selection.ranks.empty() ? "Select a finished step of a job that Weft trained."
                                              : "The selected ranks had none. Escape clears the selection.");
  return std::make_shared<LengthsChart>(std::move(lengths), selection, std::move(marked));
}

}  // namespace weft

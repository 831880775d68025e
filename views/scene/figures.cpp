#include "views/scene/figures.h"

#include <fmt/core.h>

#include <cmath>

#include "views/scene/text.h"

namespace weft {
namespace {

template <typename Value>
std::string textOf(const std::optional<Value>& value, std::string (*text)(double)) {
  return value ? text(static_cast<double>(*value)) : kNoFigure;
}

}  // namespace

std::string flopsText(double flops) {
  const char* prefix = "";
  for (const char* larger : {"k", "M", "G", "T", "P"}) {
    if (!(flops >= 999.5)) break;
    flops /= 1000;
    prefix = larger;
  }
  return fmt::format("{:.3g} {}FLOP", flops, prefix);
}

std::string numberText(double value) {
  return std::isfinite(value) ? fmt::format("{:#.4g}", value) : kNoFigure;
}

std::string stepsText(StepRange steps) {
  return steps.first == steps.last ? fmt::format("step {}", steps.first)
                                   : fmt::format("steps {}–{}", steps.first, steps.last);
}

std::string shortName(std::string_view name) { return elided(name, 480); }

std::string runTitle(const RunDescription& run, const std::string& fallback) {
  return shortName(run.label.empty() ? fallback : run.label) +
         (run.origin == RunOrigin::Predicted ? " (predicted)" : "");
}

std::vector<Figure> keyFigures(const Summary& summary) {
  return {
      {"Step", summary.lastStep ? std::to_string(*summary.lastStep) : kNoFigure,
       "The latest finished step, counted from 0"},
      {"Loss", textOf(summary.lastLoss, numberText), "The mean over the latest step's target tokens"},
      {"Step time", textOf(summary.stepNs, durationText), "The median, without warm-up"},
      {"Tokens/s", textOf(summary.tokensPerS, countText), "Over all ranks, without warm-up"},
      {"Idle", textOf(summary.idleFraction, percentText),
       "The share of the step in which a mean rank computes nothing"},
      {"Ranks", summary.info.ranks > 0 ? std::to_string(summary.info.ranks) : kNoFigure, "Worker processes"},
  };
}

std::string lostTimeText(const Finding& finding) {
  return fmt::format("{} a step ({})", durationText(static_cast<double>(finding.lostNs)),
                     percentText(finding.lostFraction));
}

std::string noFindingsText(const Summary& summary) {
  return summary.steps == 0 ? "Findings need at least one finished step."
                            : "No single cause takes much of the step.";
}

std::string sourceOf(const LogRow& line) {
  return line.rank < 0 ? "launcher" : fmt::format("rank {}", line.rank);
}

}  // namespace weft

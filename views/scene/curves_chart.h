#pragma once
#include "profiler/analysis/curves.h"
#include "views/scene/chart.h"

namespace weft {

struct RunCurves {
  std::string title;
  Curves curves;
  std::vector<std::int64_t> checkpoints;  ///< The steps after which one was saved.
};

/// The curves of the runs that `run` continues, oldest first, as far back as their files can be read.
std::vector<RunCurves> ancestorCurvesOf(const RunReader& run);
/// The curves of `run` itself. `known` is what an earlier call gave, whose steps are not read again.
RunCurves titledCurvesOf(const RunReader& run, Curves known = {});

enum class Curve : std::uint8_t { Loss, GradNorm, LearningRate, TokensPerS, StepTime, Idle };
inline constexpr int kCurveCount = 6;
const char* nameOf(Curve curve);

struct CurveOptions {
  /// A run with neither loss nor tokens leaves those out, and shows step time and idle share if none remain.
  std::vector<Curve> shown{Curve::Loss, Curve::GradNorm, Curve::TokensPerS};
  double smoothing = 0;   ///< The weight of the past in a moving average, below 1.
  bool logScale = false;  ///< For the loss and the gradient norm.
};

/// Curves over steps, one colour to a run. Clicking a step of the last run selects it.
ChartPtr curvesChart(std::vector<RunCurves> runs, const CurveOptions& options = {});
/// Of the selected steps, or else of the whole run and those that it continues.
ChartPtr curvesChart(const RunReader& run, const Selection& selection, const CurveOptions& options = {});

}  // namespace weft

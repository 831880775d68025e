#include "views/qt/curves_view.h"

#include "views/scene/curves_chart.h"

namespace weft {

CurvesView::CurvesView(RunContext& context) : RunView(context), chart_(addChart("curves")) {}

void CurvesView::refresh(const RunChanges& changes) {
  if (changes.run) ancestors_.reset();
  if (!changes.outline) return;
  load(
      [known = ancestors_](const RunReader& run) {
        auto ancestors =
            known ? known : std::make_shared<const std::vector<RunCurves>>(ancestorCurvesOf(run));
        std::vector<RunCurves> curves = *ancestors;
        curves.push_back(titledCurvesOf(run));
        return std::pair{ancestors, curvesChart(std::move(curves))};
      },
      [this](const auto& loaded) {
        ancestors_ = loaded.first;
        chart_->setChart(loaded.second);
      });
}

}  // namespace weft

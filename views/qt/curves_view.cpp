#include "views/qt/curves_view.h"

#include <QCheckBox>
#include <QComboBox>
#include <algorithm>
#include <array>

#include "views/qt/widgets.h"
#include "views/scene/curves_chart.h"

namespace weft {
namespace {

/// The weight of the past in moving averages over about 1, 10, 100 and 1,000 steps.
constexpr std::array kSmoothings{0.0, 0.9, 0.99, 0.999};

}  // namespace

CurvesView::CurvesView(RunContext& context) : RunView(context), chart_(addChart("curves")) {
  const CurveOptions usual;
  for (int index = 0; index < kCurveCount; ++index) {
    const auto curve = static_cast<Curve>(index);
    QCheckBox* box =
        shown_.emplace_back(named(new QCheckBox(tr(nameOf(curve))), QString("curve%1").arg(index)));
    box->setChecked(std::ranges::count(usual.shown, curve) > 0);
    // The row may be cut short in a narrow dock, rather than hold it wide.
    box->setMinimumWidth(20);
    addControl(box);
    connect(box, &QCheckBox::toggled, this, [this, box] {
      if (std::ranges::none_of(shown_, &QCheckBox::isChecked)) box->setChecked(true);
      fetch();
    });
  }
  smoothing_ = addChoice("curveSmoothing", tr("Smooth"),
                         {tr("no"), tr("10 steps"), tr("100 steps"), tr("1,000 steps")});
  scale_ = addChoice("curveScale", tr("Scale"), {tr("linear"), tr("log")});
  scale_->setToolTip(tr("Of the loss and the gradient norm"));
  for (const QComboBox* choice : {smoothing_, scale_})
    connect(choice, &QComboBox::activated, this, &CurvesView::fetch);
}

void CurvesView::clear() { runs_.reset(); }

void CurvesView::refresh(const RunChanges& changes) {
  if (changes.outline) fetch();
}

void CurvesView::fetch() {
  CurveOptions options{{}, kSmoothings.at(smoothing_->currentIndex()), scale_->currentIndex() == 1};
  for (int index = 0; index < kCurveCount; ++index)
    if (shown_[index]->isChecked()) options.shown.push_back(static_cast<Curve>(index));
  load(
      [known = runs_, options](const RunReader& run) {
        auto runs = std::make_shared<std::vector<RunCurves>>(known ? *known : ancestorCurvesOf(run));
        if (!known) runs->emplace_back();
        runs->back() = titledCurvesOf(run, std::move(runs->back().curves));
        return std::pair{runs, curvesChart(*runs, options)};
      },
      [this](const auto& loaded) {
        runs_ = loaded.first;
        chart_->setChart(loaded.second);
      });
}

}  // namespace weft

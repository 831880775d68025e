#include "views/qt/figure_strip.h"

#include <QGridLayout>

#include "views/qt/widgets.h"
#include "views/scene/figures.h"

namespace weft {

FigureStrip::FigureStrip() {
  auto* grid = new QGridLayout(this);
  grid->setContentsMargins(0, 0, 0, 0);
  grid->setVerticalSpacing(0);
  grid->setHorizontalSpacing(12);
  for (const Figure& figure : keyFigures({})) {
    QLabel* name = plainLabel(qtText(figure.name), "muted");
    QLabel* value = plainLabel(qtText(figure.value), "figure");
    value->setObjectName(name->text());
    value->setMinimumWidth(figure.name == "Ranks" ? 48 : 78);
    for (QLabel* label : {name, value}) label->setToolTip(qtText(figure.meaning));
    grid->addWidget(name, 0, static_cast<int>(values_.size()));
    grid->addWidget(value, 1, static_cast<int>(values_.size()));
    values_.push_back(value);
  }
}

void FigureStrip::setSummary(const Summary& summary) {
  const std::vector<Figure> figures = keyFigures(summary);
  for (std::size_t i = 0; i < figures.size(); ++i) values_.at(i)->setText(qtText(figures[i].value));
}

}  // namespace weft

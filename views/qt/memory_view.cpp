#include "views/qt/memory_view.h"

#include <QBoxLayout>

#include "views/qt/splitter.h"
#include "views/scene/memory_chart.h"

namespace weft {

MemoryView::MemoryView(RunContext& context)
    : RunView(context), ranks_(makeChart("memory")), history_(makeChart("memoryHistory")) {
  column().addWidget(splitterOf(Qt::Vertical, {{ranks_, 5}, {history_, 4}}), 1);
}

void MemoryView::refresh(const RunChanges& changes) {
  const Selection& selection = context().selection();
  if (changes.outline || changes.selection)
    load([selection](const RunReader& run) { return memoryChart(run, selection); },
         [this](ChartPtr chart) { ranks_->setChart(std::move(chart)); });
  if (std::exchange(historyRanks_, selection.ranks) != selection.ranks || changes.outline)
    load(
        [ranks = selection.ranks](const RunReader& run) { return memoryHistoryChart(run, {.ranks = ranks}); },
        [this](ChartPtr chart) { history_->setChart(std::move(chart)); }, 1);
}

}  // namespace weft

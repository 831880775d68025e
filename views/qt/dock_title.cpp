#include "views/qt/dock_title.h"

#include <QDockWidget>
#include <QHBoxLayout>
#include <QMainWindow>
#include <QToolButton>
#include <algorithm>

#include "views/qt/widgets.h"

namespace weft {

DockTitle::DockTitle(QDockWidget* dock) : content_(new QWidget) {
  setObjectName("dockTitle");
  setToolTip(tr("Drag to move, or double-click to float"));
  auto* close = named(new QToolButton, "dockClose");
  close->setText("×");
  close->setToolTip(tr("Close; the View menu brings it back"));
  connect(close, &QToolButton::clicked, dock, &QWidget::close);
  auto* row = new QHBoxLayout(content_);
  row->setContentsMargins(10, 2, 4, 2);
  row->addWidget(plainLabel(dock->windowTitle()), 1);
  row->addWidget(close);
  auto* outer = new QHBoxLayout(this);
  outer->setContentsMargins(0, 0, 0, 0);
  outer->addWidget(content_);

  // Any dock's move can give this one a tab, or take it away.
  connect(
      dock, &QDockWidget::visibilityChanged, this,
      [dock] {
        for (QDockWidget* each : dock->parentWidget()->findChildren<QDockWidget*>())
          if (auto* title = dynamic_cast<DockTitle*>(each->titleBarWidget())) title->fitToTabs(each);
      },
      Qt::QueuedConnection);
}

QSize DockTitle::sizeHint() const { return content_->isHidden() ? QSize(0, 5) : content_->sizeHint(); }

void DockTitle::fitToTabs(QDockWidget* dock) {
  const auto* window = qobject_cast<QMainWindow*>(dock->parentWidget());
  const bool tabbed = window != nullptr && !dock->isFloating() &&
                      !std::ranges::all_of(window->tabifiedDockWidgets(dock), &QWidget::isHidden);
  if (tabbed == content_->isHidden()) return;
  content_->setHidden(tabbed);
  updateGeometry();
}

}  // namespace weft

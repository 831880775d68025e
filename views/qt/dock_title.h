#pragma once
#include <QFrame>

class QDockWidget;

namespace weft {

/// A dock's title bar in the window's theme. Under a tab, which already names the dock, it is only a grip.
class DockTitle : public QFrame {
public:
  explicit DockTitle(QDockWidget* dock);
  QSize sizeHint() const override;
  QSize minimumSizeHint() const override { return sizeHint(); }

private:
  void fitToTabs(QDockWidget* dock);

  QWidget* content_;
};

}  // namespace weft

#pragma once
#include <QTextBrowser>

#include "profiler/analysis/summary.h"
#include "views/scene/theme.h"

namespace weft {

/// A run's findings, worst first, each with links to its evidence and its remedy.
class FindingsView : public QTextBrowser {
  Q_OBJECT
public:
  FindingsView();

  void setSummary(const Summary& summary);
  /// Whether there is a layout editor to send remedies to.
  void setCanEdit(bool canEdit);
  void setTheme(Theme theme);

signals:
  void stepChosen(qint64 step);
  void remedyChosen(const std::vector<std::string>& overrides);

private:
  QString htmlOf(const Finding& finding, std::size_t index) const;
  void render();

  Summary summary_;
  bool canEdit_ = false;
  Theme theme_ = Theme::Light;
  QString html_;
};

}  // namespace weft
